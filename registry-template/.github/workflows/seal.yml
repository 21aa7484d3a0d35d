name: Seal

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions: {}

# A newer run replaces a waiting one. That loses nothing: each run seals all that main holds.
concurrency:
  group: seal

jobs:
  seal:
    name: seal
    if: github.ref == 'refs/heads/main'
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    environment: seal
    permissions:
      contents: write # to push the seal, where there is no deploy key
    outputs:
      deploy: ${{ steps.seal.outputs.deploy }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0
          ssh-key: ${{ secrets.SEAL_DEPLOY_KEY }}
          persist-credentials: true

      # By path, so that it is the checked-out copy that runs.
      - uses: ./.github/actions/install-agentspec # zizmor: ignore[self-repository]

      - name: Verify and seal
        id: seal
        env:
          AGENTSPEC_LOG_KEY: ${{ secrets.AGENTSPEC_LOG_KEY }}
          ROOT: ${{ vars.AGENTSPEC_ROOT }}
          FORCED: ${{ github.event.forced }}
          GIT_AUTHOR_NAME: agentspec seal
          GIT_AUTHOR_EMAIL: agentspec@localhost
        run: |
          fail() { echo "::error title=Not sealed::$1"; exit 1; }
          [[ -n $ROOT ]] || fail "Set the repository variable AGENTSPEC_ROOT, as README.md says."
          [[ -n $AGENTSPEC_LOG_KEY ]] || fail "Put AGENTSPEC_LOG_KEY into the environment seal, as README.md says."
          [[ $FORCED != true ]] || fail "main was rewritten, and sealing it could fork the log. Merge the dropped commits back."

          tip=
          for attempt in 1 2 3 4 5 6 7 8; do
            git fetch --quiet origin +refs/heads/main:refs/remotes/origin/main
            previous=$tip
            tip=$(git rev-parse refs/remotes/origin/main)
            [[ $tip != "$previous" ]] || fail "main refused the seal. If it is protected, set up SEAL_DEPLOY_KEY, as README.md says."
            # A seal that lost a race is dropped here, and computed again.
            git checkout --quiet --force -B main "$tip"
            agentspec registry seal --registry . --trust "$ROOT"
            [[ $(git rev-parse HEAD) != "$tip" ]] || exit 0
            # A push with GITHUB_TOKEN starts no workflow, so the seal is verified here.
            agentspec verify . --base "$tip" --trust "$ROOT" --github
            if git push origin HEAD:refs/heads/main; then
              [[ ! -f .github/workflows/pages.yml ]] || echo "deploy=true" >>"$GITHUB_OUTPUT"
              exit 0
            fi
            echo "Push $attempt failed."
          done
          fail "main keeps moving. The next run seals it."

  deploy:
    name: start the site's deployment
    needs: seal
    if: needs.seal.outputs.deploy == 'true'
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    permissions:
      actions: write # a dispatch is the one way in which GITHUB_TOKEN starts a workflow
    steps:
      - name: Start the Pages workflow
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh workflow run pages.yml --repo "$GITHUB_REPOSITORY" --ref main ||
            echo "::warning title=The site was not deployed::Enable pages.yml, or delete it."
