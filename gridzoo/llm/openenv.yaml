spec_version: 1
name: gridzoo
version: 0.2.0
type: space
runtime: fastapi
app: gridzoo.llm.serving.openenv_server:app
port: 8000
validation:
  reward: {range: [0.0, 1.0], floor_margin: 0.1}
  resources: {cpu: 1.0, memory_mb: 2048, disk_mb: 1024, episode_timeout_s: 1800.0}
  capabilities:
    verifier: {kind: reward_channel}
  types:
    tags: [energy, power-systems, optimization]
