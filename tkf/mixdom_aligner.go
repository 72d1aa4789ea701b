package tkf

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ramus-phylo/ramus/internal/reuse"

	"github.com/ramus-phylo/ramus/internal/dense"
	"github.com/ramus-phylo/ramus/internal/pairhmm"
	"github.com/ramus-phylo/ramus/internal/sparsehmm"
)

// MixDomAligner is the [Aligner] of a [MixDom]. Each goroutine needs its own.
// Once it has met a pair as large, LogJoint, Expect and the methods on time do
// not allocate.
//
// With N domain types and Φ fragment types, time grows as NΦ²·len(X)·len(Y), and
// memory about as NΦ·(len(X)+len(Y)).
type MixDomAligner struct {
	model   *MixDom
	network network
	dp      sparsehmm.Workspace
	problem sparsehmm.Problem
	raw     sparsehmm.Counts

	// An emission is a pair of letters or, after all those, a single letter.
	classes []emissions
	spelled pairhmm.Problem
	byClass []float64 // probabilities, at [emission*classes+class]
	byType  []float64 // at [emission*types+type]
	shares  []float64 // counts, at [class*emissions+emission]

	counts MixDomCounts // for the methods that return none
	time   timeObjective
}

// NewMixDomAligner returns a MixDomAligner for m.
func NewMixDomAligner(m *MixDom) *MixDomAligner { return &MixDomAligner{model: m} }

// Reset switches to another model and keeps the scratch memory.
func (a *MixDomAligner) Reset(m *MixDom) { a.model = m }

// MixDomCounts are what is expected of a pair's unknown alignment, domains,
// fragments and classes. Domains that left no residue are included.
type MixDomCounts struct {
	// Top counts the transitions between whole domains. [Branch.Stats] makes
	// statistics of them under [MixDomParams.Rates].
	Top     Transitions
	Domains []DomainCounts
	// Classes count the residues of each site class, and have no Transitions.
	Classes []Counts
}

// DomainCounts are the counts of one domain type.
type DomainCounts struct {
	// Surviving counts the transitions between the fragments of the domains that
	// both sequences have. [Branch.Stats] makes statistics of them under
	// [Domain.Rates].
	Surviving Transitions
	// Unmatched counts the domains that were inserted or deleted, and
	// UnmatchedLinks their fragments. They are draws from the equilibrium, and
	// add to the Sequences and Links of those statistics.
	Unmatched, UnmatchedLinks float64

	Fragments []FragmentCounts
}

// FragmentCounts are the counts of the sites of one fragment type.
type FragmentCounts struct {
	First, Last   float64   // those that begin, and that end, a fragment
	Next, Classes []float64 // laid out as in Fragment
}

// Total returns the number of domains.
func (c *DomainCounts) Total() float64 { return c.Surviving.outOf(Start) + c.Unmatched }

// step returns the count of a step between the fragments of a domain.
func (c *DomainCounts) step(fate, from, to State) *float64 {
	switch {
	case fate == Match:
		return &c.Surviving[from][to]
	case to == End:
		return &c.Unmatched
	}
	return &c.UnmatchedLinks
}

// reset makes c zero, in the shape of m.
func (c *MixDomCounts) reset(m *MixDom) {
	*c = MixDomCounts{Domains: reuse.Sized(c.Domains, len(m.params.Domains)), Classes: reuse.Sized(c.Classes, len(m.classes))}
	for d := range c.Domains {
		fragments := reuse.Sized(c.Domains[d].Fragments, m.fragments)
		for k, f := range fragments {
			fragments[k] = FragmentCounts{Next: reuse.Zeroed(f.Next, m.fragments), Classes: reuse.Zeroed(f.Classes, len(m.classes))}
		}
		c.Domains[d] = DomainCounts{Fragments: fragments}
	}
	for k := range c.Classes {
		c.Classes[k].reset(m.Alphabet().Size())
	}
}

// prepare checks p and sets a.problem, whose edges add to counts.
func (a *MixDomAligner) prepare(p *Pair, counts *MixDomCounts) error {
	if err := p.validateWithTime(); err != nil {
		return err
	}
	if err := checkResidues(a.model.Alphabet(), p.X); err != nil {
		return p.wrap(fmt.Errorf("first sequence: %w", err))
	}
	if err := checkResidues(a.model.Alphabet(), p.Y); err != nil {
		return p.wrap(fmt.Errorf("second sequence: %w", err))
	}
	return a.layOut(p, counts)
}

func (a *MixDomAligner) layOut(p *Pair, counts *MixDomCounts) error {
	m := a.model
	if err := a.network.setTime(m, p.Time); err != nil {
		return err
	}
	counts.reset(m)
	a.network.build(counts)

	classes := len(m.classes)
	a.classes = reuse.Sized(a.classes, classes)
	for c := range a.classes {
		e := &a.classes[c]
		e.spell(&a.spelled, &m.classes[c], p)
		n := len(e.masses)
		a.byClass = reuse.Sized(a.byClass, (n*n+n)*classes)
		for x, massX := range e.masses {
			for y, massY := range e.masses {
				a.byClass[(x*n+y)*classes+c] = massX * e.odds[x*n+y] * massY
			}
			a.byClass[(n*n+x)*classes+c] = massX
		}
	}
	n := a.spelled.Letters
	a.byType = reuse.Sized(a.byType, (n*n+n)*m.types)
	dense.Mul(a.byType, a.byClass, m.mixing, n*n+n, classes, m.types)
	a.problem = sparsehmm.Problem{
		Kinds: pairKinds[:], Group: m.types, Nodes: a.network.domainBegins(End) + 1, Edges: a.network.edges,
		Letters: n, Matches: a.byType[:n*n*m.types], Singles: a.byType[n*n*m.types:], X: a.spelled.X, Y: a.spelled.Y,
	}
	return nil
}

// LogJoint returns log P(X, Y), summed over all that is hidden by the Forward
// algorithm. It is -Inf for an impossible pair.
func (a *MixDomAligner) LogJoint(p Pair) (float64, error) {
	if err := a.prepare(&p, &a.counts); err != nil {
		return 0, err
	}
	return a.dp.Forward(&a.problem), nil
}

// Expect sets counts by the Forward-Backward algorithm, reusing its memory,
// and returns log P(X, Y).
func (a *MixDomAligner) Expect(p Pair, counts *MixDomCounts) (float64, error) {
	if err := a.prepare(&p, counts); err != nil {
		return 0, err
	}
	logJoint := a.dp.Expect(&a.problem, &a.raw)
	a.network.count(counts, a.raw.Edges)

	n := a.problem.Letters
	a.shares = reuse.Zeroed(a.shares, len(a.classes)*(n*n+n))
	a.shareAmongClasses(counts, a.raw.Matches, 0)
	a.shareAmongClasses(counts, a.raw.Singles, n*n)
	for c := range a.classes {
		shares := a.shares[c*(n*n+n):][:n*n+n]
		a.classes[c].share(&counts.Classes[c], shares[:n*n], shares[n*n:])
	}
	return logJoint, p.possible(logJoint)
}

// shareAmongClasses divides the uses of the emissions from first on among the
// classes, in proportion to what each adds to the emission's probability.
func (a *MixDomAligner) shareAmongClasses(counts *MixDomCounts, uses []float64, first int) {
	m := a.model
	emissions := len(a.shares) / len(m.classes)
	for d, domain := range m.params.Domains {
		for f, fragment := range domain.Fragments {
			sums, e := counts.Domains[d].Fragments[f].Classes[:len(fragment.Classes)], d*m.fragments+f
			for k := range len(uses) / m.types {
				n, emission := uses[k*m.types+e], first+k
				if n == 0 {
					continue
				}
				n /= a.byType[emission*m.types+e]
				probs := a.byClass[emission*len(sums):][:len(sums)]
				for c, weight := range fragment.Classes {
					share := n * weight * probs[c]
					sums[c] += share
					a.shares[c*emissions+emission] += share
				}
			}
		}
	}
}

// Posteriors returns the matches whose posterior probability is at least least,
// in order of I and then J. Those below 1e-21 are always left out.
func (a *MixDomAligner) Posteriors(p Pair, least float64) ([]Posterior, error) {
	if err := a.prepare(&p, &a.counts); err != nil {
		return nil, err
	}
	var matches []Posterior
	total := a.dp.Posteriors(&a.problem, least, func(i, j int, prob float64) {
		matches = append(matches, Posterior{i, j, prob})
	})
	slices.SortFunc(matches, comparePosteriors)
	return matches, p.possible(total)
}

func comparePosteriors(a, b Posterior) int { return cmp.Or(a.I-b.I, a.J-b.J) }

// Label says what a column of an alignment belongs to under a [MixDom].
type Label struct {
	Domain, Fragment int // the types, from 0
	// Fate is Match if both sequences have the domain, and otherwise says
	// whether it was inserted or deleted whole.
	Fate State
}

// Annotate returns the most probable series of states of [MixDom.PairHMM], as
// an alignment with a label for each column, and the log of its joint
// probability with the pair.
func (a *MixDomAligner) Annotate(p Pair) (Path, []Label, float64, error) {
	if err := a.prepare(&p, &a.counts); err != nil {
		return nil, nil, 0, err
	}
	a.network.addSummedRoutes()
	a.problem.Edges = a.network.edges
	states, best := a.dp.Viterbi(&a.problem)
	m, path, labels := a.model, make(Path, len(states)), make([]Label, len(states))
	for k, s := range states {
		kind := kinds[s/m.types]
		path[k], labels[k] = kind.fragment, Label{s % m.types / m.fragments, s % m.fragments, kind.domain}
	}
	return path, labels, best, p.possible(best)
}

// Viterbi is [MixDomAligner.Annotate] without the labels.
func (a *MixDomAligner) Viterbi(p Pair) (Path, float64, error) {
	path, _, best, err := a.Annotate(p)
	return path, best, err
}

// objective returns the expected log-likelihood of counts as a function of time.
func (a *MixDomAligner) objective(counts *MixDomCounts) *timeObjective {
	a.time.reset()
	a.time.addIndels(a.model.params.Rates(), &counts.Top)
	for d := range counts.Domains {
		a.time.addIndels(a.model.params.Domains[d].Rates(), &counts.Domains[d].Surviving)
	}
	for c := range counts.Classes {
		a.time.addMatches(a.model.params.Classes[c], counts.Classes[c].Matches)
	}
	return &a.time
}

// ImproveTime is [Aligner.ImproveTime] for MixDom.
func (a *MixDomAligner) ImproveTime(counts *MixDomCounts, t float64) (float64, error) {
	if p := &a.model.params; len(counts.Domains) != len(p.Domains) || len(counts.Classes) != len(p.Classes) {
		return 0, fmt.Errorf("tkf: counts of %d domain types and %d classes do not fit a model of %d and %d",
			len(counts.Domains), len(counts.Classes), len(p.Domains), len(p.Classes))
	}
	return a.objective(counts).climb(t)
}

// FitTime is [Aligner.FitTime] for MixDom.
func (a *MixDomAligner) FitTime(p Pair) (t, logJoint float64, err error) {
	return fitTime(p, a.expectTime)
}

// StepTime is [Aligner.StepTime] for MixDom.
func (a *MixDomAligner) StepTime(p Pair) (float64, error) { return stepTime(p, a.expectTime) }

func (a *MixDomAligner) expectTime(p Pair) (*timeObjective, float64, error) {
	logJoint, err := a.Expect(p, &a.counts)
	return a.objective(&a.counts), logJoint, err
}
