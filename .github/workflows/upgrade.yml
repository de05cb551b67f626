# The repository must let workflows open pull requests (Settings, Actions, General). A pull request opened with the
# default token starts no other workflow, so give UPGRADE_TOKEN a token of an app or a user if presubmit should run.
name: Upgrade locks

on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions:
  contents: write
  pull-requests: write

concurrency: upgrade-locks

jobs:
  upgrade:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          # Source builds run code from the index, which must not find a token in the checkout.
          persist-credentials: false
      - name: Upgrade
        # Naming the shell turns on pipefail. The errors of a failed run are in the report, so the log gets it too.
        shell: bash
        run: bash updater.sh lock --upgrade --format markdown | tee "$RUNNER_TEMP/report.md"
      - name: Open or update the pull request
        env:
          GH_TOKEN: ${{ secrets.UPGRADE_TOKEN || github.token }}
          BRANCH: upgrade-locks
        run: |
          git add --all
          if git diff --cached --quiet; then exit 0; fi
          git switch --create "$BRANCH"
          git -c user.name='github-actions[bot]' -c user.email='github-actions[bot]@users.noreply.github.com' \
            commit --message 'Upgrade locks'
          gh auth setup-git
          git push --force origin "$BRANCH"
          if [ -n "$(gh pr list --head "$BRANCH" --state open --json number --jq '.[].number')" ]; then
            gh pr edit "$BRANCH" --body-file "$RUNNER_TEMP/report.md"
          else
            gh pr create --head "$BRANCH" --title 'Upgrade locks' --body-file "$RUNNER_TEMP/report.md"
          fi
