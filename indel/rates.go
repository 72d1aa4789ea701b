package indel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/em"
	"github.com/ramus-phylo/ramus/internal/parallel"
	"github.com/ramus-phylo/ramus/svi"
	"github.com/ramus-phylo/ramus/tkf"
)

// RateOptions tunes [FitRates]. The zero value runs stochastic EM.
type RateOptions struct {
	// Options steers the steps. Its Method must be svi.SVI or empty. Under [Gibbs]
	// the default is a whole step on all the families, 200 at most. Under [ELBO]
	// it is the falling steps of svi, on batches of 16.
	svi.Options

	// Histories is the E-step: Gibbs, the default, or ELBO. The latter is the
	// svi-VarAnc of Holmes and Large, B.5.4, and makes the rates a little low.
	Histories AncestorMethod

	TKF91      bool           // hold r at 0
	Start      *tkf.Rates     // nil means a guess from the lengths
	IndelPrior *em.IndelPrior // nil means [em.WeakIndelPrior]
	// FitSubst says what to fit of the substitution model. nil holds it. Its
	// rates are per unit of the trees' lengths, and are not normalized.
	FitSubst *em.Constraint

	Threads int // 0 means all cores
}

// FitRates learns a TKF model from alignments, each with its tree. It sums over
// the gaps of the ancestors, and takes the alignments and branch lengths as true.
// Insert columns are left out. A tree may be unrooted.
//
// The log-likelihoods in the result and its steps are lower bounds, of the gaps
// alone unless substitutions are fitted. Under Gibbs they are those of the sampled
// histories. If ctx ends, it returns the best model so far with ctx's error.
func FitRates(ctx context.Context, subst *ctmc.Model, families []em.TreeData, opt RateOptions) (svi.Result[*tkf.Model], error) {
	if subst == nil || len(families) == 0 {
		return svi.Result[*tkf.Model]{}, errors.New("indel: fitting rates needs a substitution model and a family")
	}
	items := make([]rateItem, len(families))
	err := parallel.For(ctx, opt.Threads, len(families), func(_, i int) (err error) {
		f := families[i]
		if items[i], err = newRateItem(f, subst, opt.FitSubst != nil); err != nil {
			return fmt.Errorf("indel: family %s: %w", cmp.Or(f.Alignment.Name, fmt.Sprint(i+1)), err)
		}
		return nil
	})
	if err != nil {
		return svi.Result[*tkf.Model]{}, err
	}
	return fitRates(ctx, subst, items, opt)
}

func newRateItem(f em.TreeData, subst *ctmc.Model, letters bool) (item rateItem, err error) {
	if err := f.Alignment.Validate(); err != nil {
		return item, err
	}
	a := f.Alignment.MatchColumns()
	if item.gaps, err = NewGaps(a, subst.Alphabet(), f.Tree); err != nil || !letters || item.gaps.sites == 0 {
		return item, err
	}
	item.patterns, err = ctmc.NewPatterns(a, subst.Alphabet())
	item.checksum = crc32.ChecksumIEEE(fmt.Append(nil, a.Rows))
	return item, err
}

func fitRates(ctx context.Context, subst *ctmc.Model, items []rateItem, opt RateOptions) (result svi.Result[*tkf.Model], err error) {
	if opt.Method != "" && opt.Method != svi.SVI {
		return result, fmt.Errorf("indel: rates on trees cannot be fitted by the method %q", opt.Method)
	}
	switch opt.Histories = cmp.Or(opt.Histories, Gibbs); opt.Histories {
	case Gibbs:
		if opt.BatchSize = cmp.Or(opt.BatchSize, len(items)); opt.BatchSize >= len(items) {
			opt.Schedule, opt.MaxIter = cmp.Or(opt.Schedule, svi.Constant(1)), cmp.Or(opt.MaxIter, 200)
		}
	case ELBO:
		opt.BatchSize = cmp.Or(opt.BatchSize, 16)
	default:
		return result, fmt.Errorf("indel: rates need histories by gibbs or elbo, not %q", opt.Histories)
	}
	opt.BurnIn = cmp.Or(opt.BurnIn, 0.5)

	residues, tips := 1, 0
	for i := range items {
		g := items[i].gaps
		for _, v := range g.tree.Tips() {
			residues, tips = residues+g.minimal[v].count(), tips+1
		}
		items[i].history, items[i].rng = g.minimal, *rand.NewPCG(opt.Seed, uint64(i)+1)
	}
	start := tkf.RatesForLength(0.05, 0.5, float64(residues)/float64(tips))
	if opt.Start != nil {
		start = *opt.Start
	}
	if opt.TKF91 {
		start.R = 0
	}
	m, err := tkf.New(subst, start)
	if err != nil {
		return result, err
	}
	l := &rateLearner{opt: opt, indelPrior: em.WeakIndelPrior(), substPrior: em.PriorAround(subst, float64(subst.Size()), 1)}
	if opt.IndelPrior != nil {
		l.indelPrior = *opt.IndelPrior
	}
	return svi.Fit(ctx, svi.Problem[*tkf.Model, rateItem]{Learner: l, Start: m, Items: items}, opt.Options)
}
