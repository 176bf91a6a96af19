"""The numbers that trade accuracy against time in the scores and the search, with their reasons."""

# Newton's method
MOST_EVALUATIONS = 500  # separation takes about 30, and walls near ρ = ±1 more
BACKTRACK = 0.3  # a step that overshoots such a wall does so by far

# Expectation propagation
EP_TOLERANCE = 0.01  # squared change in a pass, in sds; the mass errs by a fraction of it
ROUGH_EP_TOLERANCE = 0.2  # enough for a surrogate or a proposal, whose errors are weighed away
EP_PASSES = 40  # undamped; it usually takes one to three
DAMPED_RATE = 0.2  # the share of a renewal at which steep sites stop overshooting
FIRST_STRETCH = 0.05  # assumed of a first pass, whose change of volume is mostly due to z
EASY_Z = 1.5  # up to here, Laplace's sites are a good start
MOST_REMOVED = 0.9  # of a row's precision; nearer to 1, the sites of rare dummies cycle
SLIGHT_SKEWNESS = 0.002  # a bound on the correction, below which it is not worth finding
MOST_SKEWNESS = 4.0  # beyond this the expansion means nothing
SLIGHT_FACTOR_SKEWNESS = 0.1  # is not worth a pass over the rows
WIDE = 120  # columns. The correction costs their cube, and importance sampling fails.
TRUSTED_SKEWNESS = 3.0  # of a wide model, whose correction is a sum of many small parts

# Non-local factors, by a coefficient's squared t statistic
WEAK = 9.0  # below this, a factor makes the posterior far from normal
NOTCHED = 3.5  # the t statistic itself, below which a proposal needs a notch at zero
LOPSIDED = 6.0  # above this, the far side of zero has little mass
ONE_SIDED = 22.0  # and above this, none
UNCOUPLED = 0.002  # share of a mean square that another coefficient must explain to matter
WINDOW = 8  # the exact mean of k squares takes 3**k steps

# The integral over z = atanh ρ
MAX_Z = 10.0  # 1 − |ρ| is 4e-9
SCAN_TOLERANCE = 0.3  # of Newton's method, when only the modes' places are wanted
NEGLIGIBLE = 12.0  # a fall in log density that no approximation's error makes up for
WORTH_MATCHING = 25.0  # the same for samplers, which must not miss what Laplace's method rates low
VALLEY_PER_ROW = 0.05  # the valley between two modes deepens with the rows
MOST_SCANNED = 100  # nodes, so that noisy slopes cannot ask for ever more
Z_STEP = 1.5  # in sds of z; a smooth log density interpolates well over that
Z_TAIL = 6.0  # fall in log density at which a walk ends, and an exponential tail takes over
STENCIL = 6  # nodes of the interpolant; more would swing
OVERSHOOT = 1.0  # of an interpolant; a stray node far below the others would make it swing
LEAST_DECAY = 0.1  # of a tail, so that two level nodes do not give it boundless mass
INTERPOLATION_ERROR = 0.005  # of the mass, well under the noticeable
MOST_REFINEMENTS = 20  # past these, the nodes themselves are noisy

# Importance sampling
TARGET_ERROR = 0.012  # of a log marginal likelihood, which moves a probability by 0.003
NOTICEABLE = 0.04  # a smaller correction may be noise, and moves a probability by under 0.01
ROUGH = 0.15  # an error, or a glance's correction, that shows the posterior far from normal
USELESS = 0.6  # an error at which a correction is no better than none
GLANCE_STRATA = 2  # near a normal posterior, the error hardly varies with z
GLANCE_DEGREES = 100.0  # and heavy tails would only waste draws
LONGEST_GLANCE = 4096  # draws; a full measurement takes about as long
STRATA = 16  # takes in nearly every node that has mass
BATCH = 512  # draws, which outweigh the cost of a call
MOST_BATCHES = 400  # about a second
EXACT_ROWS = 384  # the rest are nearly quadratic, so the cost need not grow with them
HEAVY_TAIL = 0.7  # the Pareto k above which a standard error misleads

# The surrogate
PENALTY_PER_FLIP = 0.15  # so that the nearest anchor speaks for a model, unless another insists
MOST_GROWTH = 2.0  # of a mean square, from others' factors; the tails would push back
LEAST_CURVATURE = 0.8  # as a share of that nearest to ρ = 0, where the likelihood is mildest
LARGEST_START = 20  # terms; larger starts cost much and climb to the same peaks
CLIMBS = 4  # however few the chains, since one climb can miss a peak
NEAR_ENOUGH = 2.0  # fall in log posterior within which an anchor stands for a peak
MATTERS = 8.0  # fall from the best model, past which one has no share to speak of
ADDITIVE = 2.5  # a larger error for one flip means another mode of ρ, not that term
RIDGE = 0.01  # on the fitted errors, for terms that only ever flip together
MOST_ANCHORS = 8  # each slows every sweep
MOST_MENDINGS = 5  # later ones seldom help
DRAWS_PER_TERM = 3  # to fit one error for each term
DIFFUSE = 12  # terms between a usual draw and every anchor, at which the peaks do not matter
FAIR_WEIGHTS = 0.5  # an efficiency that points to many small errors
WASTEFUL_WEIGHTS = 0.25  # one at which overrated models are worth the risk of mending
HOPELESS_WEIGHTS = 0.05  # one at which delayed acceptance needs fewer scores
MENDING = 400  # what starting again costs, in scores
LEAST_MEAN_WEIGHT = 0.01  # against an anchor's; below it, overrated models hold the chains away

# Chains
FEWEST_SWEEPS = 10  # from which an error can be worked out at all
MAX_RHAT = 1.05  # the usual bound
MARGIN = 1.3  # on the sweeps that seem needed, since their estimate is noisy
TRIAL_SWEEPS = 40  # enough to see how large the models are
LARGE_MODEL = 25  # terms, at which sweeps cost more than checking the weights early
CORRELATED = 0.8  # columns this alike replace each other, which single flips are slow to do
DELAYED_BLOCK = 4  # terms, over which even a poor surrogate is fair
BATCH_MEANS = 64  # of a chain: enough for its autocorrelation, and cheap to keep
CHAINS_SHARE = 0.85  # of the allowed variance; the rest is for the samples below

# Samples of the drawn models
ALWAYS_SCORED = 32  # the most probable, which users see
ALWAYS_CORRECTED = 16  # likewise
PROBABLE = 3.0  # fall from the best model within which one's error would show in the result
PILOT_SIZE = 8.0  # enough to check the weights while the chains are still short
LEAST_SCORED = 48.0  # for a sample to show its own variance
LEAST_CORRECTED = 24.0  # likewise; corrections vary less
SCORES_PER_VARIANCE = 2000  # that uneven weights need, since their tails are heavy
MODELS_PER_CORRECTION = 20  # what one counts for in the budget
