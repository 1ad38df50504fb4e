"""import-linter contracts that take the features from `app.features`."""

from importlinter import Contract, ContractCheck, output
from importlinter.contracts.layers import LayersContract

from app.features import FEATURES

ORDER = list(FEATURES)


def feature_of(module):
    name = [*module.split("."), None][1]
    return name if name in FEATURES else None


def has_routes(module):
    name = module.rpartition(".")[2]
    return name != "tasks" and name in FEATURES[feature_of(module)]


class ServiceLayers(LayersContract):
    """Every package of `app` has its place, so a feature that is not listed breaks this."""

    def __init__(self, name, session_options, contract_options):
        above, below = ["__main__", "cli", "web", "startup"], ["kit", "db", "settings | assets | features"]
        layers = {"containers": ["app"], "exhaustive": "true", "layers": [*above, " : ".join(FEATURES), *below]}
        super().__init__(name, session_options, contract_options | layers)


class FeatureOrder(Contract):
    """Apart from its routes, a feature imports only the features listed before it, and nobody's routes."""

    def check(self, graph, verbose):
        wrong = [
            f"{importer} -> {imported}"
            for importer in sorted(graph.modules)
            if feature_of(importer) and not has_routes(importer)
            for imported in sorted(graph.find_modules_directly_imported_by(importer))
            if feature_of(imported)
            and (has_routes(imported) or ORDER.index(feature_of(imported)) > ORDER.index(feature_of(importer)))
        ]
        return ContractCheck(kept=not wrong, metadata={"wrong": wrong})

    def render_broken_contract(self, check):
        for line in check.metadata["wrong"]:
            output.print_error(line, bold=False)
