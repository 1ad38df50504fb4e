"""An import-linter contract. Its own cannot pick out modules by how their names end."""

from importlinter import Contract, ContractCheck, output

from app.features import FEATURES


def feature_of(module):
    name = [*module.split("."), None][1]
    return name if name in FEATURES else None


def has_routes(module):
    return module.endswith((".api", "_api", ".pages", "_pages"))


class FeatureOrder(Contract):
    """Apart from its routes, a feature imports only the features listed before it, and nobody's routes."""

    def check(self, graph, verbose):
        wrong = [
            f"{importer} -> {imported}"
            for importer in sorted(graph.modules)
            if feature_of(importer) and not has_routes(importer)
            for imported in sorted(graph.find_modules_directly_imported_by(importer))
            if feature_of(imported)
            and (has_routes(imported) or FEATURES.index(feature_of(imported)) > FEATURES.index(feature_of(importer)))
        ]
        return ContractCheck(kept=not wrong, metadata={"wrong": wrong})

    def render_broken_contract(self, check):
        for line in check.metadata["wrong"]:
            output.print_error(line, bold=False)
