package indel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"path/filepath"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/em"
	"github.com/ramus-phylo/ramus/internal/parallel"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/svi"
	"github.com/ramus-phylo/ramus/tkf"
	"github.com/ramus-phylo/ramus/tree"
)

// RateOptions tunes [FitRates]. The zero value fits TKF92 by stochastic EM.
type RateOptions struct {
	// Options steers the steps. Its Method is svi.EM, the default, for up to 200
	// whole steps on all the families, or svi.SVI for falling steps on batches of
	// 16 by default. For both, Tol is a relative error.
	svi.Options

	// Histories is the E-step: Gibbs, the default, or ELBO, which makes the rates
	// a little low. ELBO with SVI is the svi-VarAnc of Holmes and Large, B.5.4.
	Histories AncestorMethod

	// Kind, Init, Subst and FitSubst are as in [svi.TrainOptions], but only TKF91
	// and TKF92 can be fitted. A fitted matrix has its rates per unit of the
	// trees' lengths, as the indel rates always have.
	Kind     svi.Kind
	Init     tkf.Process
	Subst    string
	FitSubst bool

	Alphabet   *seq.Alphabet  // nil means that of Init, or else a guess
	IndelPrior *em.IndelPrior // nil means [em.WeakIndelPrior]
	Threads    int            // 0 means all cores; the result does not depend on it
}

// ReadFamilies reads alignments for [FitRates]. Each gets the shared tree or, if
// that is nil, must have its own.
func ReadFamilies(files *em.FamilyFiles, shared *tree.Tree) (families []em.TreeData, err error) {
	if err := files.Check(); err != nil {
		return nil, err
	}
	for f, err := range files.Families() {
		if err != nil {
			return nil, err
		}
		a, err := f.Alignment()
		if err != nil {
			return nil, fmt.Errorf("indel: %s: rates on trees need an alignment: %w", f.Source, err)
		}
		if f.Tree = cmp.Or(shared, f.Tree); f.Tree == nil {
			return nil, fmt.Errorf("indel: %s: family %q has no tree, such as %s.nwk", f.Source, f.Name, filepath.Join(files.TreeDir, f.Name))
		}
		families = append(families, em.TreeData{Alignment: a, Tree: f.Tree})
	}
	return families, nil
}

// FitRates learns a TKF model from alignments, each with its tree. It sums over
// the gaps of the ancestors, and takes the alignments and branch lengths as true.
// Insert columns are left out. A tree may be unrooted.
//
// The log-likelihoods in the result and its steps are lower bounds, of the gaps
// alone unless substitutions are fitted. Under Gibbs they are those of the sampled
// histories. If ctx ends, it returns the best model so far with ctx's error.
func FitRates(ctx context.Context, families []em.TreeData, opt RateOptions) (svi.TrainResult, error) {
	if err := opt.prepare(families); err != nil {
		return svi.TrainResult{}, err
	}
	items, compositions := make([]rateItem, len(families)), make([][]float64, len(families))
	forFamilies := func(do func(i int) error) error {
		return parallel.For(ctx, opt.Threads, len(families), func(_, i int) error {
			if err := do(i); err != nil {
				return fmt.Errorf("indel: family %q: %w", cmp.Or(families[i].Alignment.Name, fmt.Sprint(i+1)), err)
			}
			return nil
		})
	}
	if err := forFamilies(func(i int) (err error) {
		items[i].gaps, compositions[i], err = gapsAndComposition(families[i], opt.Alphabet)
		return err
	}); err != nil {
		return svi.TrainResult{}, err
	}
	for _, other := range compositions[1:] {
		floats.Add(compositions[0], other)
	}

	l := &rateLearner{histories: opt.Histories, indelPrior: *opt.IndelPrior, threads: opt.Threads}
	subst, constraint, err := svi.TrainOptions{Init: opt.Init, Subst: opt.Subst, FitSubst: opt.FitSubst}.StartSubst(opt.Alphabet, compositions[0])
	if err == nil && constraint != nil {
		l.fitSubst, l.substPrior = constraint, em.PriorAround(subst, float64(subst.Size()), 1)
		err = forFamilies(func(i int) error { return items[i].addLetters(families[i].Alignment.MatchColumns(), opt.Alphabet) })
	}
	if err != nil {
		return svi.TrainResult{}, err
	}
	fit, err := l.fit(ctx, subst, items, opt)
	if fit.Model == nil {
		return svi.TrainResult{}, err
	}
	result := svi.TrainResult{Result: svi.Result[tkf.Process]{Model: fit.Model, Outcome: fit.Outcome}}
	for _, p := range l.Describe(fit.Model).Parameters {
		result.Parameters = append(result.Parameters, svi.Uncertainty{Parameter: p, StandardError: math.NaN(), RelativeVariance: math.NaN()})
	}
	return result, err
}

func (opt *RateOptions) prepare(families []em.TreeData) error {
	if opt.IndelPrior == nil {
		weak := em.WeakIndelPrior()
		opt.IndelPrior = &weak
	}
	init, plain := opt.Init.(*tkf.Model)
	if plain {
		opt.Alphabet = cmp.Or(opt.Alphabet, init.Alphabet())
		if init.Rates().R == 0 {
			opt.Kind = cmp.Or(opt.Kind, svi.TKF91)
		}
	}
	if opt.Alphabet == nil {
		all := make([]seq.Family, len(families))
		for i, f := range families {
			all[i] = seq.Family(f.Alignment)
		}
		opt.Alphabet = seq.GuessAlphabet(all...)
	}
	opt.Kind, opt.Method, opt.Histories = cmp.Or(opt.Kind, svi.TKF92), cmp.Or(opt.Method, svi.EM), cmp.Or(opt.Histories, Gibbs)
	switch {
	case len(families) == 0:
		return errors.New("indel: there are no families")
	case opt.Kind != svi.TKF91 && opt.Kind != svi.TKF92 || opt.Init != nil && !plain:
		return errors.New("indel: only tkf91 and tkf92 can be fitted on trees")
	case opt.Method != svi.EM && opt.Method != svi.SVI:
		return fmt.Errorf("indel: rates on trees are fitted by em or svi, not %q", opt.Method)
	case opt.Histories != Gibbs && opt.Histories != ELBO:
		return fmt.Errorf("indel: rates need histories by gibbs or elbo, not %q", opt.Histories)
	case plain && !init.Alphabet().Equal(opt.Alphabet):
		return fmt.Errorf("indel: the starting model is for %s, but the alphabet is %s", init.Alphabet(), opt.Alphabet)
	}
	return nil
}

// gapsAndComposition also returns how often each state occurs.
func gapsAndComposition(f em.TreeData, alphabet *seq.Alphabet) (*Gaps, []float64, error) {
	if err := f.Alignment.Validate(); err != nil {
		return nil, nil, err
	}
	a := f.Alignment.MatchColumns()
	g, err := NewGaps(a, alphabet, f.Tree)
	if err != nil {
		return nil, nil, err
	}
	if f.Tree.Length() == 0 {
		return nil, nil, errors.New("every branch of its tree has length 0")
	}
	rows, err := a.Encode(alphabet)
	counts := make([]float64, alphabet.Size())
	for _, row := range rows {
		for _, s := range row {
			if int(s) < len(counts) {
				counts[s]++
			}
		}
	}
	return g, counts, err
}

func (item *rateItem) addLetters(a seq.Alignment, alphabet *seq.Alphabet) (err error) {
	if item.gaps.sites > 0 {
		item.patterns, err = ctmc.NewPatterns(a, alphabet)
		item.checksum = crc32.ChecksumIEEE(fmt.Append(nil, a.Rows))
	}
	return err
}

// fit runs on the minibatch driver under either method, since that knows how to
// average noisy steps and when to stop.
func (l *rateLearner) fit(ctx context.Context, subst *ctmc.Model, items []rateItem, opt RateOptions) (svi.Result[*tkf.Model], error) {
	steps := opt.Options
	steps.Method, steps.BatchSize, steps.BurnIn = svi.SVI, cmp.Or(steps.BatchSize, 16), cmp.Or(steps.BurnIn, 0.5)
	if opt.Method != svi.SVI {
		steps.BatchSize, steps.Schedule, steps.MaxIter = len(items), cmp.Or(steps.Schedule, svi.Constant(1)), cmp.Or(steps.MaxIter, 200)
	}
	for i := range items {
		items[i].history, items[i].rng = items[i].gaps.minimal, *rand.NewPCG(opt.Seed, uint64(i)+1)
	}
	r := 0.5
	if opt.Kind == svi.TKF91 {
		r = 0
	}
	rates := guessRates(items, r, l.indelPrior)
	if init, ok := opt.Init.(*tkf.Model); ok && (init.Rates().R == 0) == (r == 0) {
		rates = init.Rates()
	}
	start, err := tkf.New(subst, rates)
	if err != nil {
		return svi.Result[*tkf.Model]{}, err
	}
	fit, err := svi.Fit(ctx, svi.Problem[*tkf.Model, rateItem]{Learner: l, Start: start, Items: items}, steps)
	fit.Method = opt.Method
	return fit, err
}

// guessRates counts the gaps that the minimal histories open, which suits branch
// lengths in any unit. It counts the prior too: rows that differ only by gaps have
// branches near 0, and would put the start far outside it.
func guessRates(items []rateItem, r float64, prior em.IndelPrior) tkf.Rates {
	opened, linkTime, residues, tips := 1.0, prior.Exposure, 1, 0
	for _, item := range items {
		g := item.gaps
		n := g.count(g.minimal).transitions()
		opened += n[tkf.Match][tkf.Insert] + n[tkf.Match][tkf.Delete]
		for v, row := range g.minimal {
			linkTime += g.times[v] * (1 + (1-r)*float64(row.count()))
			if g.tree.Nodes[v].IsTip() {
				residues, tips = residues+row.count(), tips+1
			}
		}
	}
	return tkf.RatesForLength(opened/(2*linkTime), r, float64(residues)/float64(tips))
}
