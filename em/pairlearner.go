package em

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/internal/parallel"
	"github.com/ramus-phylo/ramus/tkf"
)

// pairLearner is the two steps of Baum-Welch.
type pairLearner struct {
	opt        BaumWelchOptions
	indelPrior IndelPrior
	substPrior SubstPrior
	workers    []*pairWorker
}

type pairWorker struct {
	aligner *tkf.Aligner
	bridge  *ctmc.Bridge
	counts  tkf.Counts
}

type pairStats struct {
	transitions TimeBins
	subst       ctmc.Stats // empty unless that model is fitted
}

func newPairLearner(subst *ctmc.Model, opt BaumWelchOptions) *pairLearner {
	l := &pairLearner{opt: opt, indelPrior: WeakIndelPrior()}
	if opt.IndelPrior != nil {
		l.indelPrior = *opt.IndelPrior
	}
	if opt.SubstPrior != nil {
		l.substPrior = *opt.SubstPrior
	} else {
		l.substPrior = PriorAround(subst, float64(subst.Size()), 1)
	}
	return l
}

// maxShares bounds the partial sums of an E-step. Their number does not depend
// on the threads, so neither does the rounding of the total.
const maxShares = 128

// Expect aligns each pair, and then moves its time to where its counts are best
// explained. That is the first part of the M-step, done here so that a pair's
// match counts need not be kept.
func (l *pairLearner) Expect(ctx context.Context, m *tkf.Model, pairs []tkf.Pair) (pairStats, float64, error) {
	shares := min(len(pairs), maxShares)
	l.prepareWorkers(m, parallel.Workers(l.opt.Threads, shares))
	scores, transitions := make([]float64, len(pairs)), make([]tkf.Transitions, len(pairs))
	substs := make([]ctmc.Stats, shares)
	err := parallel.For(ctx, l.opt.Threads, shares, func(worker, share int) (err error) {
		w := l.workers[worker]
		if w.bridge != nil {
			w.bridge.Reset()
			substs[share] = ctmc.NewStats(m.Subst().Size())
			defer w.bridge.AddTo(&substs[share])
		}
		for i := share; i < len(pairs); i += shares {
			if err := ctx.Err(); err != nil {
				return err
			}
			if scores[i], err = w.expect(&pairs[i], !l.opt.FixTimes, substs[share]); err != nil {
				return err
			}
			transitions[i] = w.counts.Transitions
		}
		return nil
	})
	if err != nil {
		return pairStats{}, 0, err
	}

	total := pairStats{transitions: TimeBins{}, subst: substs[0]}
	for _, s := range substs[1:] {
		total.subst.Add(s)
	}
	for i := range pairs {
		total.transitions.Spread(pairs[i].Time, 1, &transitions[i])
	}
	return total, floats.Sum(scores), nil
}

func (l *pairLearner) prepareWorkers(m *tkf.Model, n int) {
	for len(l.workers) < n {
		l.workers = append(l.workers, &pairWorker{aligner: tkf.NewAligner(m)})
	}
	for _, w := range l.workers[:n] {
		w.aligner.Reset(m)
		if l.opt.FitSubst != nil {
			w.bridge = ctmc.NewBridge(m.Subst())
		}
	}
}

func (w *pairWorker) expect(p *tkf.Pair, fitTime bool, subst ctmc.Stats) (float64, error) {
	score, err := w.aligner.Expect(*p, &w.counts)
	if err != nil {
		return 0, err
	}
	if fitTime {
		t, err := w.aligner.ImproveTime(&w.counts, p.Time)
		if err != nil {
			return 0, err
		}
		p.Time = t
	}
	if w.bridge == nil {
		return score, nil
	}
	floats.Add(subst.Start, w.counts.Unmatched)
	return score, w.bridge.Add(w.counts.Matches, p.Time)
}

func (l *pairLearner) Maximize(ctx context.Context, m *tkf.Model, s pairStats) (*tkf.Model, error) {
	rates, err := l.maximizeRates(ctx, m.Rates(), s.transitions)
	if err != nil {
		return nil, err
	}
	subst := m.Subst()
	if l.opt.FitSubst != nil {
		if subst, err = l.maximizeMatrix(subst, s.subst); err != nil {
			return nil, err
		}
	}
	return tkf.New(subst, rates)
}

func (l *pairLearner) maximizeRates(ctx context.Context, rates tkf.Rates, counts TimeBins) (tkf.Rates, error) {
	if l.opt.SingleMStep {
		s, _, err := counts.Stats(rates)
		if err != nil {
			return rates, err
		}
		return MaximizeIndel(rates, s, l.indelPrior)
	}
	fit, err := FitIndel(ctx, rates, counts, l.indelPrior, Options{Tol: 1e-9})
	return fit.Model, err
}

func (l *pairLearner) maximizeMatrix(current *ctmc.Model, s ctmc.Stats) (*ctmc.Model, error) {
	next, err := MaximizeSubst(current, s, *l.opt.FitSubst, l.substPrior)
	if err != nil || l.opt.FixTimes {
		return next, err
	}
	// The times were just fitted to the current scale, so going back to it
	// costs next to nothing. Moving them instead would shift the rates under
	// their prior, and could lower the objective.
	next = next.Normalized()
	if substObjective(next, s, l.substPrior) < substObjective(current, s, l.substPrior) {
		return current, nil
	}
	return next, nil
}

func (l *pairLearner) LogPrior(m *tkf.Model) float64 {
	sum := l.indelPrior.LogDensity(m.Rates())
	if l.opt.FitSubst != nil {
		sum += l.substPrior.logDensity(m.Subst())
	}
	return sum
}

func (l *pairLearner) Pack(m *tkf.Model, pairs []tkf.Pair) []float64 {
	x := appendRates(nil, m.Rates())
	if l.opt.FitSubst != nil {
		x = appendMatrix(x, m.Subst())
	}
	if !l.opt.FixTimes {
		for i := range pairs {
			x = append(x, math.Log(pairs[i].Time))
		}
	}
	return x
}

func (l *pairLearner) Unpack(x []float64, like *tkf.Model, pairs []tkf.Pair) (m *tkf.Model, err error) {
	rates, x := cutRates(x, like.Rates())
	subst := like.Subst()
	if l.opt.FitSubst != nil {
		if subst, x, err = cutMatrix(x, subst); err != nil {
			return nil, err
		}
		if !l.opt.FixTimes {
			subst = subst.Normalized()
		}
	}
	for i, logTime := range x {
		pairs[i].Time = boundTime(math.Exp(logTime))
	}
	return tkf.New(subst, rates)
}
