"""The Distribution Matching Machine. docs/method.md states it; its parts are:

estimator, settings    the public class, and its checked parameters
training               one fit, which takes the steps below in order
budget                 its memory and time, known beforehand
sample                 the rows, and the bounded sample that most steps use
anchor                 the SVM that does not adapt, and what its held-out rows reveal
basis                  principal directions, after which the number of features no longer matters
survey, shares         how the domains differ, and the defaults that follow
rounds, history        the alternation of SVM, labels, weights and projection, and its record
labels, projection     two of those steps
calibration, doubts    probabilities, and warnings
"""
