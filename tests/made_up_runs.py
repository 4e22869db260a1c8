"""Run folders with chosen scores and no model, for testing and timing reports."""

from gridzoo.experiments.runs.config import resolve_config
from gridzoo.experiments.runs.folder import RunFolder


def made_up_run(path, score, env="DCOPF", points=2, **settings):
    def summary(policy, score):
        gaps = {"feasible_share": score, "mean_gap": (1 - score) / 10, "worst_gap": 1 - score}
        return {"policy": policy, "episodes": 100, "mean_score": score, **gaps}

    run = RunFolder(path)
    run.start(resolve_config(env, settings), {})
    run.save_curve([{"steps": 100 * point, "val_score": score * point / points} for point in range(1, points + 1)])
    run.finish({"steps": 200, "seconds": 10, "test": summary("ppo", score), "baselines": [summary("merit-order", 0.5)]})
    return run
