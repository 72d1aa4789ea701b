// Package tkf implements the TKF91 and TKF92 models of insertion and deletion.
//
// A sequence is an immortal link followed by mortal links. Every link inserts
// a new link to its right at rate λ, and a mortal link dies at rate μ. In TKF92
// (Thorne, Kishino and Felsenstein 1992) a link carries a fragment of residues
// with mean length 1/(1−r); TKF91 (the same authors, 1991) is the case r = 0.
// The residues change by a substitution model from package ctmc.
//
// A [Model] joins the three [Rates] to a substitution model. Its [Aligner]
// answers questions about a [Pair] of sequences a given time apart: their
// likelihood summed over all alignments, the best alignment, the probability
// that two residues are homologous, the most likely time. [Model.SimulateTree]
// evolves a family. To learn the rates from data, see package em.
//
// Two richer models let the rates vary. In a [Mixture] each family follows one
// of several Models. In a [MixDom] they vary along a sequence, which is a series
// of domains of several types. All three are a [Process], so code that reads a
// model with [ReadProcess] can score, align and simulate under any of them.
// A [SiteMixture] is a Model with classes of sites, and can only be simulated.
//
// Beneath that lie the machines themselves. [Rates.At] gives the [Branch] of
// one length, with its link probabilities, pair HMM and transducer, and turns
// counts of transitions into the expected births and deaths of [Stats].
//
// Times are in the units of the substitution model, usually expected
// substitutions per site. Logarithms are natural.
package tkf
