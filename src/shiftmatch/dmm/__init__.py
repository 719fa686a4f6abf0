"""The Distribution Matching Machine. docs/method.md states it; a fit runs through these files:

estimator   the public class
settings    its checked parameters
sample      the rows, in an order of their own, and the bounded sample that most steps use
basis       principal directions, after which the number of features no longer matters
anchor      the SVM that does not adapt, and what its held-out rows reveal
survey      how the domains differ
rounds      the alternation of SVM, labels, weights and projection
training    all of the above in order
"""
