// Package ctmc models substitutions in DNA, proteins and codons as reversible
// continuous-time Markov chains.
//
// A [Model] has exchangeabilities S and equilibrium frequencies π, and state i
// changes to j at the rate Q_ij = S_ij·π_j. Make one from its parameters
// ([HKY85], [GTR], [GY94], [New]), take a published one ([LG], [WAG], [JTT]), read
// one ([ReadPAML], [ReadModel]), or let a user choose ([Named]). Named models
// have a mean rate of 1, so time counts expected substitutions per site, or per
// codon.
//
// A model answers three kinds of question:
//
//   - How likely is each change in a time t? [Model.Transition] and
//     [Model.Derivatives].
//   - What happened between two observed states? [Model.Expect] gives the
//     expected time in each state and number of each change, and a [Bridge] adds
//     them up over many observations. These [Stats] are the E-step of EM, and
//     package em turns them into a better model.
//   - What might happen? [Model.Draw], [Model.Evolve] and [Model.Simulate].
//
// A [Mixture] lets sites differ, in rate ([GammaRates], [Mixture.WithRates]) or in
// the states they favor ([Profiles]). To score an alignment on a tree, reduce it
// to its [Patterns] and give them to a [Pruner]. That also yields the rate of each
// site, ancestral states, and the statistics and gradients from which em.FitTree
// estimates a model and branch lengths.
//
// Matrices are row-major slices, with states in the order of the alphabet:
// ACGT, ARNDCQEGHILKMFPSTWYV, or the sense codons from AAA to TTT.
// Exchangeabilities are the upper triangle of S, by rows.
package ctmc
