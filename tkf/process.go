package tkf

import (
	"math/rand/v2"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tree"
)

// Simulator is any model that a model file can hold whole: a [Process] or a
// [SiteMixture]. It is immutable, and safe to share between goroutines.
type Simulator interface {
	// Name returns the kind of model, such as "TKF92".
	Name() string
	Alphabet() *seq.Alphabet
	// MeanLength returns the mean number of residues at equilibrium.
	MeanLength() float64
	// Sites returns the ways in which a residue may evolve, each weighted by
	// its share of the residues at equilibrium.
	Sites() *ctmc.Mixture

	// SimulatePair draws an ancestor and its descendant after time t, with
	// their true alignment.
	SimulatePair(rng *rand.Rand, t float64) (Pair, Path, error)
	// SimulateTree evolves a family down a tree with branch lengths.
	SimulateTree(rng *rand.Rand, t *tree.Tree) (History, error)
}

// Process is a model that can also score and align pairs: a [Model], a [Mixture]
// or a [MixDom]. Code that is written for it works with whatever [ReadProcess]
// finds in a file.
type Process interface {
	Simulator

	// LogSinglet returns log P(x), the probability of a sequence at
	// equilibrium. Subtracted from a pair's LogJoint it gives log P(y|x).
	LogSinglet(x []seq.Symbol) (float64, error)

	// NewScorer returns the dynamic programming for one goroutine.
	NewScorer() Scorer
}

// Scorer answers questions about pairs of sequences under a [Process]. It holds
// scratch memory, so each goroutine needs its own. See [Aligner] for the methods.
type Scorer interface {
	LogJoint(p Pair) (float64, error)
	FitTime(p Pair) (t, logJoint float64, err error)
	StepTime(p Pair) (float64, error)
	Posteriors(p Pair, least float64) ([]Posterior, error)
	Viterbi(p Pair) (Path, float64, error)
}
