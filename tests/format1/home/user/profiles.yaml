# Your user profiles. Edit this file freely: comments are kept.
# A profile's keys: name, role, function, tools, preferences, free_text. Other keys go under `shared`.
default: trainer
profiles:
  trainer:
    role: trainer
shared:
  city: Lyon
