"""A model's formulas, rows and priors, as labelled lines of text."""

from itertools import compress

from pymc_heckbvs.engines.engine import Engine


def describe(engine: Engine) -> dict[str, str]:
    design, space = engine.design, engine.space
    lines = {name.capitalize(): one.formula for name, one in design.equations.items()}
    seen = "are selected" if design.has_selection else "have an outcome"
    lines["Rows"] = f"{design.n_rows:,}"
    if design.n_selected < design.n_rows:
        lines["Rows"] += f", of which {design.n_selected:,} {seen}"
    if dropped := (~design.kept).sum():
        lines["Rows"] += f"; {dropped:,} more were dropped"
    if design.cells:
        layout = design.cells.layout
        lines["Blanks"] = f"{layout.blank.sum():,} in {len(layout.rows):,} rows, integrated out"
        if design.auxiliary:
            lines["Blanks"] += f" with the help of {', '.join(design.auxiliary)}"
    lines["Terms"] = " and ".join(f"{len(e.terms)} {name}" for name, e in design.equations.items())
    lines |= design.family.describe()
    if space.max_size < len(space.free):
        lines["Terms"] += f"; at most {space.max_size} free terms in a model"
    if space.forced.any():
        lines["Forced"] = ", ".join(
            f"{name} ({equation})" for equation, name in compress(design.keys, space.forced)
        )
    others = [str(engine.priors.scale)] * ("sigma" in design.error_names)
    others += [str(engine.priors.rho)] * design.has_selection
    others += [shape.prior for shape in design.family.shapes]
    return lines | {
        "Coefficient prior": str(engine.priors.coefficients),
        "Model prior": str(engine.priors.models),
        "Other priors": "; ".join(others),
    }
