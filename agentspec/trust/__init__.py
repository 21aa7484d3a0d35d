"""Who may say what: the policy, ownership, the log and capability feeds. Pure and internal."""
