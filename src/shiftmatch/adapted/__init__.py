"""`AdaptedClassifier` and `AdaptedRegressor`. docs/adapted.md states them; their parts are:

classifier, regressor  the public classes
estimator              the fit that they share, which takes the steps below in order
features               the caller's rows as numbers
lesson                 the rows in each form that a member reads, with outcomes and weights
classes, quantities    who the members are for each kind of outcome, and their votes
matched                DMM as a member
trees, tree_inputs     boosted trees, and what they split on
smooth                 the linear and the kernel members
guest                  the caller's own estimator as a member
hearing                fitting members, and judging them on held-out rows
cross_fit, refit       the second use of the target's labels: to refit the vote
corrected              for a quantity, the member that learns from the misses on those labels
gaussian_process       its solver
shares                 class weights and known class shares
panel                  the fitted members, which predict together
"""
