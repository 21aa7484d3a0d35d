"""Print the seconds of `process_retro` around sprints 10 and 1,000. It runs on both implementations.

python retro_loop.py MANIFEST FEEDBACK_LIST

It prints an empty line when it is ready. For every line that it reads, it times five more sprints of each.
"""

import json
import sys
import time
from pathlib import Path

from agentspec import load_agent
from agentspec.profile import ProfileManager

feedback = json.loads(Path(sys.argv[2]).read_text())


def sprints(folder):
    manager = ProfileManager(folder)
    profile = manager.create_profile(load_agent(sys.argv[1]))
    for number, report in enumerate(feedback, 1):
        start = time.perf_counter()
        manager.process_retro(profile, feedback=report, sprint_id=f"sprint-{number}", project="Bench")
        seconds = time.perf_counter() - start
        assert number not in (10, 1000) or len(manager.load_profile(profile.agent_id).portfolio) == number
        yield seconds


young, old = sprints("./young"), sprints("./old")
for agent, count in ((young, 2), (old, 992)):
    for _ in range(count):
        next(agent)
print(flush=True)
for _ in sys.stdin:
    print(json.dumps([(next(young), next(old)) for _ in range(5)]), flush=True)
