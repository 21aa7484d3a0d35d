"""Write profiles in the format of agentspec-alpibru 0.5."""

import hashlib
import json
from itertools import count

from nacl.signing import SigningKey

OLD_HASH = "ag1:0123456789ab"


class OldTool:
    def __init__(self, name="coder"):
        self.key, self._clock = SigningKey(bytes(range(32))), count()
        self.profile = {"agent_id": name, "agent_hash": OLD_HASH, "supervisor_pubkey": self.public}
        self.profile |= {"memories": [], "portfolio": [], "skills": [], "signatures": []}

    @property
    def public(self):
        return self.key.verify_key.encode().hex()

    def _now(self):
        return f"2025-01-01T00:00:00.{next(self._clock):06}+00:00"

    def _signature(self, fields):
        return self.key.sign(json.dumps(fields, sort_keys=True).encode()).signature.hex()

    def memory(self, content, sprint="", status="validated", agent=None):
        source = {"type": "retro", "agent_id": agent or self.profile["agent_id"], "sprint_id": sprint}
        signed = {"id": "mem_" + hashlib.sha256(content.encode()).hexdigest()[:8], "content": content}
        signed |= {"category": "caloron:retro.blocker", "confidence": 1.0, "created_at": self._now()}
        signed["source"] = source | {"timestamp": self._now(), "evidence": None}
        self.profile["memories"].append(signed | {"status": status, "tags": ["ops"], "use_count": 3})
        if status in ("validated", "archived"):
            envelope = {"memory_id": signed["id"], "signer": self.public, "algorithm": "ed25519"}
            self.profile["signatures"].append(envelope | {"signature": self._signature(signed)})

    def skill(self, skill, sprint):
        signed = {"skill": skill, "level": "expert", "evidence": "used", "sprint_id": sprint}
        signed["demonstrated_at"] = self._now()
        self.profile["skills"].append(signed | {"confidence": 0.99, "signature": self._signature(signed)})

    def sprint(self, sprint, project="Demo", done=1, total=1, tests=5, tools=("pandas",), blockers=()):
        for blocker in blockers:
            self.memory(blocker, sprint)
        for tool in tools:
            self.skill(tool, sprint)
        signed = {"project": project, "sprint_id": sprint, "tasks_completed": done, "tasks_total": total}
        signed |= {"tests_passing": tests, "completed_at": self._now()}
        details = {"role": "developer", "avg_clarity": 8.0, "review_cycles": 1.0, "time_s": 60}
        details |= {"technologies": list(tools), "pr_urls": ["https://git.example/pull/1"]}
        self.profile["portfolio"].append(signed | details | {"signature": self._signature(signed)})
