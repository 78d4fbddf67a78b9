"""The configuration: its keys, defaults and limits."""

from collections.abc import Iterable, Mapping
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeAlias

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from raystab.base.addresses import redact
from raystab.base.errors import InputError, suggest

Auto: TypeAlias = Literal["auto"]
Separation: TypeAlias = Literal["entropy", "mvr", "equicorrelated"]
Model: TypeAlias = Literal["gaussian", "factor", "copula", "sequential", "scit", "autoencoder"]
Combine: TypeAlias = Literal["pooled", "evalues"]
Importance: TypeAlias = Literal["builtin", "gradient", "deeplift", "lime", "integrated_gradients"]
Activation: TypeAlias = Literal["elu", "relu", "tanh"]
OutcomeKind: TypeAlias = Literal[
    "continuous", "count", "binary", "ordered", "multiclass", "survival"
]
Rule: TypeAlias = Literal["best", "average", "top_m", "leverage"]


def _listed(value: object) -> list | tuple:
    return value if isinstance(value, list | tuple) else [value]


def _as_values(value: object) -> object:
    """YAML reads yes and no as booleans."""
    return [int(v) if isinstance(v, bool) else v for v in _listed(value)]


Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Names = Annotated[list[str], BeforeValidator(_listed)]
Values = Annotated[list[str], BeforeValidator(_as_values)]
Groups: TypeAlias = Literal["auto", "none"] | dict[str, Names]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    @classmethod
    def parse(cls, tree: Any) -> Self:
        try:
            return cls.model_validate({} if tree is None else tree)
        except ValidationError as error:
            raise InputError(explain(error, cls)) from None

    def updated(self, changes: Mapping[str, Any]) -> Self:
        """A copy with values replaced at dotted keys, such as `search.epochs`."""
        tree = self.model_dump()
        for key, value in changes.items():
            *sections, leaf = key.split(".")
            node = tree
            for section in sections:
                if not isinstance(node.get(section), dict):
                    node[section] = {}
                node = node[section]
            node[leaf] = value
        return self.parse(tree)


class Data(Section):
    path: str | None = None
    target: str | None = None
    event: str | None = None
    event_value: Values = []
    exposure: str | None = None
    covariates: Names = []
    subject: str = "auto"  # a column, or "none"
    time: str = "auto"
    ignore: Names = []
    categorical: Names = []
    keep: Names = []
    missing: dict[str, Values] | Values = []  # gaps: by column, or in every one
    depth: Literal["auto", "none"] = "auto"
    outcome: OutcomeKind | Auto = "auto"
    outcome_path: str | None = None
    id: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    decimal: Literal[".", ",", "auto"] = "auto"


class Knockoffs(Section):
    model: Model | Auto = "auto"
    copies: Annotated[int, Field(ge=1, le=50)] | Auto = "auto"
    draws: Annotated[int, Field(ge=1, le=1000)] | Auto = "auto"
    combine: Combine = "pooled"
    s: Separation = "entropy"
    groups: Groups = "auto"


class Search(Section):
    learner: str = "auto"  # learners/catalogue.py knows the names
    method: Literal["grid", "optuna"] = "grid"
    lambdas: (
        Annotated[int, Field(ge=1, le=10_000)] | Annotated[list[Positive], Field(min_length=1)]
    ) = 20
    depths: Annotated[
        list[Annotated[int, Field(ge=1, le=3)]], BeforeValidator(_listed), Field(min_length=1)
    ] = [1, 2, 3]
    width: Annotated[int, Field(ge=1, le=4096)] = 25
    activation: Activation = "elu"
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.5
    learning_rate: Positive = 0.001
    epochs: Annotated[int, Field(ge=1, le=100_000)] = 100
    batch_size: Count = 32
    folds: Annotated[int, Field(ge=2, le=20)] = 5
    importance: Importance = "builtin"
    pack: Count | Auto = "auto"
    cuda_graphs: bool = True
    trials: Count = 12
    wave: Count = 4
    scheduler: Literal["none", "asha"] = "none"
    seed: Annotated[int, Field(ge=0)] | None = None

    @property
    def needs_tune(self) -> bool:
        return self.method != "grid" or self.scheduler != "none"


class Ensemble(Section):
    rule: Rule = "top_m"
    size: Count | Auto = "auto"
    quantile: Annotated[float, Field(gt=0, le=1)] = 0.25


class Cluster(Section):
    address: str | None = None
    workers: Count | Auto = "auto"
    cpus_per_trial: Positive = 1
    gpus_per_trial: Annotated[float, Field(ge=0, allow_inf_nan=False)] | Auto = "auto"
    storage_path: str | None = None


class Tracking(Section):
    uri: str | None = None
    experiment: Annotated[str, Field(min_length=1, max_length=200)] = "raystab"


class Config(Section):
    data: Data = Data()
    fdr: Annotated[float, Field(gt=0, lt=1)] = 0.1
    seed: Annotated[int, Field(ge=0)] = 0
    performance: bool | Auto = "auto"
    knockoffs: Knockoffs = Knockoffs()
    search: Search = Search()
    ensemble: Ensemble = Ensemble()
    cluster: Cluster = Cluster()
    tracking: Tracking = Tracking()

    def redacted(self) -> "Config":
        """A copy that is safe to store: its addresses carry no secret."""
        addresses = {k: v for k, v in self.flat().items() if isinstance(v, str) and "://" in v}
        return self.updated({key: redact(value) for key, value in addresses.items()})

    def flat(self) -> dict[str, Any]:
        """Every value, by its dotted key."""
        flat: dict[str, Any] = {}
        for name, part in self.model_dump().items():
            flat |= (
                {f"{name}.{k}": v for k, v in part.items()}
                if isinstance(part, dict)
                else {name: part}
            )
        return flat

    def to_yaml(self) -> str:
        return yaml.safe_dump(self.model_dump(), sort_keys=False, allow_unicode=True)


ConfigSource: TypeAlias = Config | Mapping[str, Any] | str | PathLike[str] | None


def load_config(source: ConfigSource) -> Config:
    """From a Config, a dict, a YAML path or the name of a ready configuration."""
    if isinstance(source, Config):
        return source
    return Config.parse(read_yaml(source) if isinstance(source, str | PathLike) else source)


def read_yaml(source: str | PathLike[str], shelf: str = "") -> Any:
    """A file, or one of the ready configurations in `conf/<shelf>`."""
    ready = {f.name.removesuffix(".yaml"): f for f in (files("raystab.conf") / shelf).iterdir()}
    ready = {name: f for name, f in ready.items() if f.name.endswith(".yaml")}
    path = Path(source) if Path(source).is_file() else ready.get(str(source))
    if path is None:
        raise InputError(
            f"There is no configuration file {str(source)!r}, and no ready configuration of "
            f"that name. {suggest(str(source), sorted(ready))}"
        )
    try:
        return yaml.safe_load(path.read_bytes())
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"{source} cannot be read as YAML: {error}") from None


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """`key=value` words, each value read as YAML."""
    changes = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"--set takes key=value, such as fdr=0.2, not {redact(assignment)!r}.")
        try:
            changes[key.strip()] = yaml.safe_load(text)
        except yaml.YAMLError:
            changes[key.strip()] = text
    return changes


def explain(error: ValidationError, root: type[BaseModel]) -> str:
    """One line per faulty key, with the nearest known key for an unknown one."""
    faults: dict[str, list[Any]] = {}
    for fault in error.errors():
        model: Any = root
        path = []
        for part in fault["loc"]:
            fields = getattr(model, "model_fields", None)
            if fields is None:
                break
            path.append(str(part))
            model = fields[part].annotation if part in fields else None
        faults.setdefault(".".join(path), []).append(fault)
    lines = []
    for key, found in faults.items():
        if found[0]["type"] == "extra_forbidden":
            known = list(_keys(root))
            same = [k for k in known if k.rpartition(".")[2] == key.rpartition(".")[2]]
            lines.append(f"Unknown key {key!r}. {suggest(same[0] if same else key, known)}")
        else:
            wanted = ", or ".join(dict.fromkeys(f["msg"].replace("Input ", "it ") for f in found))
            lines.append(f"{key or 'The configuration'} cannot be {found[0]['input']!r}: {wanted}.")
    return "\n".join(lines)


def _keys(model: Any, prefix: str = "") -> Iterable[str]:
    for name, field in getattr(model, "model_fields", {}).items():
        yield prefix + name
        yield from _keys(field.annotation, f"{prefix}{name}.")
