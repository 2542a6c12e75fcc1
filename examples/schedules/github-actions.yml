# Copy to .github/workflows/. The repository holds suite.yaml, the folder baseline, and a
# requirements.txt that names textward's git URL.
name: robustness
on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
      - run: pip install --requirement requirements.txt
      - run: textward check models:/spam@champion --suite suite.yaml --baseline baseline --out report
        env:
          MLFLOW_TRACKING_URI: ${{ secrets.MLFLOW_TRACKING_URI }}
          MLFLOW_TRACKING_TOKEN: ${{ secrets.MLFLOW_TRACKING_TOKEN }}
      - if: ${{ !cancelled() && hashFiles('report/check.md') != '' }}
        run: cat report/check.md >> "$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: robustness
          path: report
