"""The Distribution Matching Machine. docs/method.md states it; its parts are:

estimator, settings    the public class, and its checked parameters
constants              every number that shapes the default model
training               one fit, which takes the steps below in order
budget                 its memory and time, known beforehand
sample                 the rows, and the bounded sample that most steps use
views                  the rows as given or aligned, in their principal directions
survey, class_shares   how the domains differ
anchors                the members that do not adapt
plan, machine          a matched machine: every decision, and then its rounds in the core
vote                   each member's probabilities, and its weight
committee              the fitted members, which predict together
blend                  the predictions of a model from a file of format 1
all_rows               the members again, on all rows of a large table
novelty                how far a row is from the source
doubts                 warnings
"""
