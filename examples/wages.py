"""Which variables drive married women's wages, and which their decision to work?

Needs the `datasets` extra.
"""

import pymc_heckbvs as hb

model = hb.HeckmanBVS(
    outcome="np.log(wage) ~ educ + poly(exper, 2) + age + city",
    selection="lfp ~ educ + poly(exper, 2) + age + city + nwifeinc + C(kids5) + kids618",
    data=hb.datasets.mroz(),
    force={"outcome": ["educ"]},  # the return to schooling is the question, so it stays in
)
result = model.search(random_seed=1)
print(result)

median = result.median_model
print(
    "\nIn selection only:",
    ", ".join(term for term in median.selection if term not in median.outcome),
)
