"""Stable-Baselines3 models, built from a config."""

from typing import Any

from gridzoo.core.draws import hash_to_seed
from gridzoo.core.errors import InputError, needs_extra
from gridzoo.envs.factory import make_sb3_vec
from gridzoo.experiments.config import RunConfig
from gridzoo.experiments.run_folder import RunFolder

with needs_extra("train"):
    import torch
    from sb3_contrib import RecurrentPPO
    from stable_baselines3 import PPO
    from stable_baselines3.common.utils import LinearSchedule

_ALGORITHMS: dict[str, tuple[Any, str]] = {"ppo": (PPO, "MlpPolicy"), "lstm": (RecurrentPPO, "MlpLstmPolicy")}
_ACTIVATIONS = {"tanh": torch.nn.Tanh, "relu": torch.nn.ReLU, "silu": torch.nn.SiLU}


def new_model(config: RunConfig) -> Any:
    """An untrained model on the training split."""
    algorithm, policy = _ALGORITHMS[config.algo]
    tuned = config.hyperparameters
    policy_kwargs = {
        "net_arch": {"pi": tuned.net_arch, "vf": tuned.value_net_arch or tuned.net_arch},
        "activation_fn": _ACTIVATIONS[tuned.activation],
        "log_std_init": tuned.log_std_init,
        "optimizer_kwargs": {"eps": 1e-5, "fused": True},
    }
    if config.algo == "lstm":
        policy_kwargs["lstm_hidden_size"] = tuned.lstm_hidden_size
    final_rate = tuned.learning_rate if tuned.final_learning_rate is None else tuned.final_learning_rate
    passed_on = {"n_steps", "n_epochs", "gamma", "gae_lambda", "clip_range", "ent_coef", "vf_coef", "max_grad_norm"}
    env = make_sb3_vec(config.env, config.n_envs, **config.options)
    model = algorithm(
        policy,
        env,
        learning_rate=LinearSchedule(tuned.learning_rate, final_rate, end_fraction=1.0),
        batch_size=min(tuned.batch_size, tuned.n_steps * config.n_envs),
        policy_kwargs=policy_kwargs,
        seed=config.seed,
        device="cpu",
        **tuned.model_dump(include=passed_on),
    )
    # SB3 has just given slot i the seed + i, under which seeds 0 and 1 would share all streams but one.
    env.seed(hash_to_seed(config.seed))
    return model


def load_model(run: RunFolder, options: dict[str, Any]) -> Any:
    """The run's best model, for an environment with these options. Only weights are read, so no code is run."""
    config = run.config()
    if not run.model_file.exists():
        raise InputError(f"{run.path} has no {run.model_file.name}: its training stopped before the first validation")
    with torch.random.fork_rng(devices=[]):
        model = new_model(config.model_copy(update={"options": options, "n_envs": 1, "seed": None}))
    try:
        model.set_parameters(str(run.model_file), device="cpu")
    except RuntimeError:
        raise InputError(f"the model in {run.path} does not fit this environment's spaces") from None
    except ValueError as error:
        raise InputError(f"{run.model_file} cannot be read: {error}") from None
    return model
