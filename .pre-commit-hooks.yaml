- id: agentspec-validate
  name: agentspec validate
  description: Check agent manifests. The argument --strict refuses warnings too.
  entry: agentspec validate
  language: python
  files: (\.agent|(^|/)agent\.ya?ml)$
