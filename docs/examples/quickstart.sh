#!/usr/bin/env bash
# The main job with the real CLI, in a scratch folder. It never touches your own keys.
set -euo pipefail

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset "${!AGENTSPEC_@}"
export AGENTSPEC_REGISTRY="$scratch/registry.git"

step() { printf '\n== %s\n' "$1"; }
as() {
  local team=$1
  shift
  printf '\n%s$ agentspec %s\n' "$team" "$*"
  mkdir -p "$team"
  (cd "$team" && AGENTSPEC_HOME="$scratch/$team-home" agentspec "$@")
}

step "The platform team signs two sprints of its agent, and publishes them"
as platform registry init ../registry.git --bare --handle platform
as platform init analyst
printf '%s\n' "assessment: completed" "tools: [pandas, pytest]" "tests_passing: 12" \
  "blockers: A deviation of zero makes the z-score undefined" > platform/good.yaml
printf '%s\n' "assessment: failed" "blockers: The table is locked during the nightly load" > platform/bad.yaml
as platform retro analyst.agent good.yaml --sprint sprint-1 --project Rates
as platform push analyst.agent
as platform retro analyst.agent bad.yaml --sprint sprint-2 --project Rates
as platform push analyst.agent

step "The research team pulls the agent, and adds a sprint of its own"
as research pull analyst
printf '%s\n' "assessment: completed" "tools: [sql]" > research/ours.yaml
as research retro analyst ours.yaml --sprint week-1 --project Survey
as platform registry admit research ../research/profiles/supervisor.pub
as research push analyst.agent
as platform registry seal
as research pull analyst
as research profile show analyst
as research verify ../registry.git

step "A dishonest host drops the failed sprint, and a first-time reader catches it"
git clone --quiet registry.git mirror
rm "$(grep -rl '"assessment": "failed"' mirror/agents)"
git -C mirror -c user.name=host -c user.email=host@example.invalid -c commit.gpgSign=false \
  commit --quiet --no-verify --all --message "Tidy up"
status=0
as newcomer verify ../mirror || status=$?
if [ "$status" -ne 1 ]; then
  echo "The dropped sprint was not caught." >&2
  exit 1
fi
printf '\nThe dropped sprint was caught. Next: docs/tutorial.md\n'
