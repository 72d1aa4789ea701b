package tkf

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/ramus-phylo/ramus/internal/reuse"

	"github.com/ramus-phylo/ramus/internal/pairhmm"
)

// Aligner runs a model's dynamic programming on pairs of sequences. It holds
// scratch memory, so each goroutine needs its own. Once it has met a pair as
// large, LogJoint, Expect and the methods on time do not allocate.
//
// Time grows as len(X)·len(Y) and memory as len(Y)·√len(X): two sequences of
// 10,000 residues take under 100 MB.
type Aligner struct {
	model     *Model
	dp        pairhmm.Workspace
	problem   pairhmm.Problem
	emissions emissions
	raw       pairhmm.Counts

	counts Counts // FitTime's
	time   timeObjective
}

// NewAligner returns an Aligner for m.
func NewAligner(m *Model) *Aligner { return &Aligner{model: m} }

// Reset switches to another model and keeps the scratch memory.
func (a *Aligner) Reset(m *Model) { a.model = m }

// prepare sets a.problem, whose odds leave out the returned Σ log π.
func (a *Aligner) prepare(p *Pair) (logLetters float64, err error) {
	if err := p.validateWithTime(); err != nil {
		return 0, err
	}
	branch, err := a.model.rates.At(p.Time)
	if err != nil {
		return 0, err
	}
	logX, err := a.model.logLetters(p.X)
	if err != nil {
		return 0, p.wrap(fmt.Errorf("first sequence: %w", err))
	}
	logY, err := a.model.logLetters(p.Y)
	if err != nil {
		return 0, p.wrap(fmt.Errorf("second sequence: %w", err))
	}
	a.problem.Trans = branch.pairHMM()
	a.emissions.spell(&a.problem, &a.model.siteModel, p)
	return logX + logY, nil
}

// possible returns ErrImpossible if p's log probability is that of zero.
func (p *Pair) possible(logProb float64) error {
	if math.IsInf(logProb, -1) {
		return p.wrap(fmt.Errorf("%w at time %g", ErrImpossible, p.Time))
	}
	return nil
}

// LogJoint returns log P(X, Y), summed over all alignments by the Forward
// algorithm. It is -Inf for an impossible pair.
func (a *Aligner) LogJoint(p Pair) (float64, error) {
	letters, err := a.prepare(&p)
	if err != nil {
		return 0, err
	}
	return letters + a.dp.Forward(&a.problem), nil
}

// LogAligned returns the log probability of the pair together with the matches
// of path. An alignment does not tell in which order the insertions and
// deletions between two matches lie, so it sums over all their orders.
func (a *Aligner) LogAligned(p Pair, path Path) (float64, error) {
	sum, err := a.prepare(&p)
	if err != nil {
		return 0, err
	}
	if _, _, err := path.Rows(p.X, p.Y); err != nil {
		return 0, err
	}
	x, y := a.problem.X, a.problem.Y
	for _, s := range path {
		if s == Match {
			sum += math.Log(a.problem.Odds[int(x[0])*a.problem.Letters+int(y[0])])
		}
		if s != Insert {
			x = x[1:]
		}
		if s != Delete {
			y = y[1:]
		}
	}
	return sum + path.logAnyGapOrder((*Transitions)(&a.problem.Trans)), nil
}

// Counts are what is expected of a pair's unknown alignment.
type Counts struct {
	// Transitions of the pair HMM; [Branch.Stats] makes statistics of them.
	Transitions Transitions
	// Matches of state a in X with state b in Y, at [a*size+b]. They are the
	// endpoint counts that [ctmc.Bridge] takes.
	Matches []float64
	// Unmatched counts each state among the deleted and inserted residues.
	// Like the matches' first members, they are draws from the equilibrium.
	Unmatched []float64
}

// reset makes c zero for an alphabet of the given size.
func (c *Counts) reset(size int) {
	c.Transitions, c.Matches, c.Unmatched = Transitions{}, reuse.Zeroed(c.Matches, size*size), reuse.Zeroed(c.Unmatched, size)
}

// Expect sets counts by the Forward-Backward algorithm, reusing its memory,
// and returns log P(X, Y).
func (a *Aligner) Expect(p Pair, counts *Counts) (float64, error) {
	letters, err := a.prepare(&p)
	if err != nil {
		return 0, err
	}
	logJoint := letters + a.dp.Expect(&a.problem, &a.raw)
	a.emissions.resolve(counts, &a.raw, a.problem.X)
	return logJoint, p.possible(logJoint)
}

// Posterior is the probability that X[I] and Y[J] are homologous.
type Posterior struct {
	I, J int
	Prob float64
}

// Posteriors returns the matches whose posterior probability is at least
// least, in order of I and then J. At 0.01 there are a few for each residue.
func (a *Aligner) Posteriors(p Pair, least float64) ([]Posterior, error) {
	if _, err := a.prepare(&p); err != nil {
		return nil, err
	}
	var matches []Posterior
	total := a.dp.Posteriors(&a.problem, least, func(i, j int, prob float64) {
		matches = append(matches, Posterior{i, j, prob})
	})
	slices.Reverse(matches)
	return matches, p.possible(total)
}

// Viterbi returns the most probable alignment and the log of its joint
// probability with the pair.
func (a *Aligner) Viterbi(p Pair) (Path, float64, error) {
	letters, err := a.prepare(&p)
	if err != nil {
		return nil, 0, err
	}
	states, best := a.dp.Viterbi(&a.problem)
	return pathOfStates(states), letters + best, p.possible(best)
}

// Sample draws n alignments from their posterior distribution.
func (a *Aligner) Sample(rng *rand.Rand, p Pair, n int) ([]Path, error) {
	if n < 0 {
		return nil, fmt.Errorf("tkf: cannot draw %d alignments", n)
	}
	if _, err := a.prepare(&p); err != nil {
		return nil, err
	}
	draws, total := a.dp.Sample(&a.problem, rng, n)
	var paths []Path
	for _, states := range draws {
		paths = append(paths, pathOfStates(states))
	}
	return paths, p.possible(total)
}

func pathOfStates(states []uint8) Path {
	path := make(Path, len(states))
	for k, s := range states {
		path[k] = State(s)
	}
	return path
}
