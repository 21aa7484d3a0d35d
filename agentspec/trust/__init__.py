"""Who may say what: the policy, history, ownership and log folds. Pure and internal."""
