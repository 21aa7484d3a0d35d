"""Print the seconds that each `process_retro` takes. The same text runs on both implementations.

python retro_loop.py MANIFEST FEEDBACK_LIST
"""

import json
import sys
import time

from agentspec import load_agent
from agentspec.profile import ProfileManager

manager = ProfileManager("./profiles")
profile = manager.create_profile(load_agent(sys.argv[1]))
with open(sys.argv[2]) as file:
    for number, feedback in enumerate(json.load(file), 1):
        start = time.perf_counter()
        manager.process_retro(profile, feedback=feedback, sprint_id=f"sprint-{number}", project="Bench")
        print(time.perf_counter() - start)
assert len(manager.load_profile(profile.agent_id).portfolio) == number
