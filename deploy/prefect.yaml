# For a Prefect work pool of your own whose workers have odscreen installed. `odscreen serve` needs none of this.
# Set the paths and the pool, then: prefect deploy --all --prefect-file deploy/prefect.yaml
name: odscreen
pull: []

deployments:
  - name: nightly
    entrypoint: odscreen.flows.screening.screen
    parameters:
      source: /photos
      store: /data/store
      output: /data/results.csv
    schedules:
      - cron: "0 2 * * *"
        timezone: UTC
    concurrency_limit:
      limit: 1
      collision_strategy: CANCEL_NEW
    work_pool: &pool
      name: odscreen

  - name: on-demand
    entrypoint: odscreen.flows.training.train
    work_pool: *pool

  - name: on-demand
    entrypoint: odscreen.flows.evaluation.evaluate
    work_pool: *pool
