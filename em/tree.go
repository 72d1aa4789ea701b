package em

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tree"
)

// TreeData is an alignment with the tree that relates its rows.
type TreeData struct {
	// Alignment's insert columns, if it marks any, are left out.
	Alignment seq.Alignment
	// Tree has one tip for each row, rooted or not. Its topology is kept. Nil
	// means a neighbor-joining tree.
	Tree *tree.Tree
}

// TreeOptions tunes [FitTree]. The zero value fits GTR+G4 or LG+G4.
type TreeOptions struct {
	// Model comes from [ParseModel].
	Model ModelSpec
	// FixLengths keeps the tree's branch lengths, which must then be in
	// substitutions per site. Otherwise the fit does not depend on them.
	FixLengths bool

	MaxIter  int        // the limit on E-steps; 0 means 10000
	Tol      float64    // about how many nats may be left to gain; 0 means 1e-4
	Threads  int        // 0 means all cores
	Progress func(Step) // called with each better model
}

// TreeResult is a fitted model and tree. For site rates and ancestral states,
// give Patterns and Tree to [ctmc.NewPruner], and Model to its methods.
type TreeResult struct {
	Name     string         // the model string
	Model    *ctmc.Mixture  // with a mean rate of 1
	Tree     *tree.Tree     // a copy, with the fitted lengths
	Patterns *ctmc.Patterns // the data

	Estimates Estimates
	// Substitutions is the expected number of changes on the branch above each
	// node, over all sites.
	Substitutions []float64
	// AtBound lists the parameters whose best value is on a bound of the search.
	AtBound []Bound
	// Parameters counts branch lengths and other values taken from the data,
	// counted frequencies included.
	Parameters int

	LogLikelihood float64
	Iterations    int  // E-steps taken
	Converged     bool // whether the gradient vanished
}

// Estimates holds the values of a model, whether fitted, counted or fixed. Those
// that the model lacks are nil.
type Estimates struct {
	Kappa     *float64 `json:"kappa,omitempty"` // of K80, HKY and GY
	Omega     *float64 `json:"omega,omitempty"`
	Alpha     *float64 `json:"alpha,omitempty"` // the gamma shape
	Invariant *float64 `json:"invariant,omitempty"`

	// Exchange is the upper triangle of S for a mean rate of 1, unless the model
	// is for codons or is a stored mixture.
	Exchange  []float64   `json:"exchangeabilities,omitempty"`
	Freqs     []float64   `json:"frequencies,omitempty"`      // unless classes have their own
	BaseFreqs [][]float64 `json:"base_frequencies,omitempty"` // by codon position, under F1x4 or F3x4

	// The rate classes in ascending order, with any invariant class last.
	Rates          []float64 `json:"rates,omitempty"`
	RateWeights    []float64 `json:"rate_weights,omitempty"`
	ProfileWeights []float64 `json:"profile_weights,omitempty"`
}

// A Bound is an estimate that the data would push further if they could.
type Bound struct {
	Parameter string  `json:"parameter"`
	Value     float64 `json:"value"`
	Upper     bool    `json:"upper"`
}

// AIC returns Akaike's information criterion. Among models of the same data,
// lower is better.
func (r TreeResult) AIC() float64 { return 2*float64(r.Parameters) - 2*r.LogLikelihood }

// BIC returns the Bayesian information criterion, with sites as the sample.
func (r TreeResult) BIC() float64 {
	return float64(r.Parameters)*math.Log(float64(r.Patterns.Sites())) - 2*r.LogLikelihood
}

// FitTree finds the substitution model and branch lengths of greatest likelihood
// on a fixed topology. It starts with exact EM under SQUAREM, and finishes with
// quasi-Newton steps on the exact gradient, which each E-step also gives. Models
// with +R or +I+G can have several maxima and are searched from three starts.
//
// If ctx ends, FitTree returns the best fit so far with ctx's error. Iterations
// is 0 if there is none.
func FitTree(ctx context.Context, data TreeData, opt TreeOptions) (TreeResult, error) {
	if opt.MaxIter < 0 || !(opt.Tol >= 0) {
		return TreeResult{}, fmt.Errorf("em: MaxIter %d and Tol %g must not be negative", opt.MaxIter, opt.Tol)
	}
	opt.MaxIter, opt.Tol = cmp.Or(opt.MaxIter, 10000), cmp.Or(opt.Tol, 1e-4)
	patterns, err := readPatterns(data.Alignment, &opt.Model)
	if err != nil {
		return TreeResult{}, err
	}
	t, err := topology(ctx, data, patterns, opt.FixLengths)
	if err != nil {
		return TreeResult{}, err
	}
	s := treeSearch{opt: opt}
	if s.pruner, err = ctmc.NewPruner(patterns, t, opt.Threads); err != nil {
		return TreeResult{}, err
	}
	if s.family, err = newFamily(opt.Model, patterns, t, opt.FixLengths); err != nil {
		return TreeResult{}, err
	}
	if err = s.run(ctx); err != nil {
		s.converged = false
	}
	if errors.Is(err, errOutOfSteps) {
		err = nil
	}
	if s.best.stats == nil {
		return TreeResult{}, err
	}
	for v, length := range s.lengths.of(s.best.x) {
		if v != t.Root {
			t.Nodes[v].Length, t.Nodes[v].HasLength = length, true
		}
	}
	result := TreeResult{
		Name: opt.Model.text, Tree: t, Patterns: patterns, Parameters: s.parameters,
		Substitutions: s.best.stats.Substitutions, LogLikelihood: s.best.stats.LogLikelihood,
		Iterations: s.steps, Converged: s.converged,
	}
	p, sortErr := s.point(s.sortRates(s.best.x))
	if sortErr != nil {
		return TreeResult{}, sortErr
	}
	result.Model, result.Estimates, result.AtBound = p.mixture, s.estimates(p), s.bounds(p.x)
	return result, err
}

// readPatterns encodes the alignment, first choosing a model if spec is zero.
func readPatterns(a seq.Alignment, spec *ModelSpec) (*ctmc.Patterns, error) {
	if err := a.Validate(); err != nil {
		return nil, err
	}
	a = a.MatchColumns()
	if spec.matrix == nil {
		alphabet := seq.GuessAlphabet(seq.Family(a))
		var err error
		if *spec, err = ParseModel(DefaultModel(alphabet), ModelOptions{Alphabet: alphabet}); err != nil {
			return nil, err
		}
	}
	patterns, err := ctmc.NewPatterns(a, spec.Alphabet())
	if err == nil && !spec.stated && spec.Alphabet().Equal(seq.Protein) && looksLikeDNA(patterns) {
		return nil, fmt.Errorf("em: %s is a protein model, but the alignment looks like DNA; if it is protein, name that alphabet", spec)
	}
	return patterns, err
}

// looksLikeDNA catches nucleotides that were read as amino acids, which their
// letters all are.
func looksLikeDNA(protein *ctmc.Patterns) bool {
	const enoughSites = 30
	bases, _ := seq.Protein.Encode("ACGTN")
	freqs, share := protein.Freqs(), 0.0
	for _, s := range bases {
		share += freqs[s]
	}
	return protein.Sites() >= enoughSites && share > 0.95
}

// DefaultModel returns the model string that suits most data in an alphabet.
func DefaultModel(a *seq.Alphabet) string {
	switch {
	case a.Equal(seq.DNA):
		return "GTR+G4"
	case a.Equal(seq.Protein):
		return "LG+G4"
	case a.IsCodon():
		return "GY+F3X4"
	}
	return "GTRX+G4"
}

// topology returns a tree that the fit may write its lengths into.
func topology(ctx context.Context, data TreeData, patterns *ctmc.Patterns, fixLengths bool) (*tree.Tree, error) {
	if data.Tree == nil {
		if fixLengths {
			return nil, errors.New("em: branch lengths can only be fixed if a tree is given")
		}
		return tree.NeighborJoining(ctx, data.Alignment.Names(), patterns.Distances())
	}
	if err := data.Tree.Validate(); err != nil {
		return nil, err
	}
	t := data.Tree.Clone()
	if !fixLengths { // a missing length is then no fault, but a negative one is
		for v := range t.Nodes {
			if n := &t.Nodes[v]; !n.HasLength && v != t.Root {
				n.Length, n.HasLength = 0, true
			}
		}
	}
	return t, t.CheckLengths()
}

// sortRates returns x with its free rate classes in ascending order.
func (f *family) sortRates(x []float64) []float64 {
	sorted, rates := slices.Clone(x), f.rates.of(x)
	order := make([]int, len(rates))
	for r := range order {
		order[r] = r
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(rates[a], rates[b]) })
	for to, from := range order {
		sorted[f.rates.from+to], sorted[f.rateWeights.from+to] = rates[from], x[f.rateWeights.from+from]
	}
	return sorted
}

func (f *family) estimates(p *treePoint) Estimates {
	var e Estimates
	s, codons := f.spec, f.spec.Alphabet().IsCodon()
	if kappa, ok := p.matrix.Kappa(); ok && s.stored == nil && (codons || slices.Equal(s.ties, []int{0, 1, 0, 0, 1, 0})) {
		e.Kappa = &kappa
	}
	if omega, ok := p.matrix.Omega(); ok && s.stored == nil {
		e.Omega = &omega
	}
	if s.gamma > 0 {
		alpha := 1 / p.x[f.variance.from]
		e.Alpha = &alpha
	}
	if s.invariant {
		e.Invariant = &p.invariant
	}
	if s.stored == nil && !codons {
		e.Exchange = p.matrix.Exchange()
	}
	if s.stored == nil && s.profiles == 0 {
		e.Freqs = p.matrix.Freqs()
	}
	if slices.Contains([]freqSource{countedF1x4, countedF3x4, fittedF1x4, fittedF3x4}, s.freqs) {
		bases, _ := p.matrix.BaseFreqs()
		e.BaseFreqs = [][]float64{bases[0][:], bases[1][:], bases[2][:]}
	}
	if p.numRates > 1 {
		e.Rates, e.RateWeights = f.allRates(p)
	}
	if s.profiles > 0 {
		e.ProfileWeights = slices.Clone(f.profileWeights.of(p.x))
		normalize(e.ProfileWeights)
	}
	return e
}

func (f *family) bounds(x []float64) []Bound {
	var bounds []Bound
	for i, v := range x {
		if !f.free(i) || f.lower[i] < v && v < f.upper[i] {
			continue
		}
		b := Bound{Parameter: f.name(i), Value: v, Upper: v == f.upper[i]}
		if f.variance.has(i) {
			b.Value, b.Upper = 1/v, !b.Upper
		}
		bounds = append(bounds, b)
	}
	return bounds
}
