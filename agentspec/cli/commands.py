"""The table of commands. Summaries stand here so that `--help` imports none of them."""

# section -> command -> (module and attribute under agentspec.cli, summary)
SECTIONS: dict[str, dict[str, tuple[str, str]]] = {
    "Describe an agent": {
        "init": ("manifests:init", "Write a new manifest."),
        "validate": ("manifests:validate", "Check a manifest and print its hash."),
        "schema": ("manifests:schema", "Print a JSON Schema, for editors."),
    },
    "Build its CV": {
        "profile": ("profiles:profile", "Create, show or import a signed profile."),
        "retro": ("profiles:retro", "Sign the result of a sprint."),
        "memory": ("memories:memory", "Propose, review and recall memories."),
        "capability": ("capabilities:capability", "Announce and withdraw what an agent offers."),
        "observe": ("competence:observe", "Check an agent's outputs and sign its competence."),
    },
    "Publish": {
        "push": ("publishing:push", "Publish a manifest and its profile."),
        "yank": ("publishing:yank", "Stop offering a release."),
        "deregister": ("publishing:deregister", "Take an agent off a registry's list."),
        "redact": ("publishing:redact", "Take secrets out of entries not yet published."),
        "transfer": ("ownership:transfer", "Hand an agent to another supervisor."),
    },
    "Find and check": {
        "search": ("search:search", "Find agents in a registry."),
        "pull": ("reading:pull", "Fetch and verify an agent with its CV."),
        "verify": ("verifying:verify", "Check a registry or a profiles folder."),
        "review": ("review:review", "Explain a change to a reviewer."),
        "why": ("audit:why", "Trace a memory, skill or execution to its evidence."),
        "state": ("reading:state", "Print the agents that a registry's log lists."),
        "log": ("reading:log", "Print what happened in a registry or to an agent."),
        "feed": ("feeds:feed", "Serve, verify, follow and compare feeds."),
        "forget": ("reading:forget", "Drop what this machine pinned about a registry or folder."),
    },
    "Run an agent": {
        "assign": ("competence:assign", "Rank agents for a task."),
        "dcp": ("delivery:dcp", "Encode, decode and route records for agents."),
        "user": ("users:user", "Keep your user profiles, and say which agents read them."),
        "trace": ("traces:trace", "List and show what executions read."),
        "mcp": ("mcp:mcp", "Serve an agent's CV and memories over MCP."),
        "card": ("exports:card", "Print a signed A2A Agent Card."),
    },
    "Run a registry": {
        "registry": ("registry:registry", "Create a registry and keep its policy and log."),
        "site": ("exports:site", "Write a registry as a static site."),
        "key": ("keys:key", "List, export, import and rotate keys."),
        "doctor": ("doctor:doctor", "Check keys, git and registry access."),
        "completion": ("completion:completion", "Print the script for shell completion."),
    },
}
COMMANDS = {name: row for section in SECTIONS.values() for name, row in section.items()}
