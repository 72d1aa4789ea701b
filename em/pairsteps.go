package em

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/internal/parallel"
	"github.com/ramus-phylo/ramus/tkf"
)

// A pairCounter is one goroutine's part in the E-step of a model of pairs.
type pairCounter[M any] interface {
	// reset switches to m and drops whatever was held back.
	reset(m M)
	// align runs Forward-Backward, keeps the counts, and returns log P(X, Y).
	align(p tkf.Pair) (float64, error)
	// improveTime returns a time that explains the kept counts no worse than t.
	improveTime(t float64) (float64, error)
	// add adds the kept counts as those of a pair at time t. It may hold some
	// back until flush.
	add(to Tally, t float64) error
	// flush adds and forgets what was held back.
	flush(to Tally)
}

// pairSteps is what the learners of all models of pairs share: the parallel
// E-step, and the care of each pair's time.
type pairSteps[M tkf.Process] struct {
	fixTimes   bool
	threads    int
	newCounter func(M) pairCounter[M]

	counters []pairCounter[M] // for each worker
	tallies  []Tally          // for each share; all zero between E-steps
}

// maxShares bounds the partial sums of an E-step. Their number does not depend
// on the threads, so neither does the rounding of the total.
const maxShares = 128

// Expect aligns each pair, and then moves its time to where its counts are best
// explained. That is the first part of the M-step, done here so that a pair's
// match counts need not be kept.
func (s *pairSteps[M]) Expect(ctx context.Context, m M, pairs []tkf.Pair) (Tally, float64, error) {
	stats, before, _, err := s.count(ctx, m, pairs, math.Inf(1))
	return stats, before, err
}

// Settle aligns each pair again until its time moves by a factor below 1+tol.
func (s *pairSteps[M]) Settle(ctx context.Context, m M, pairs []tkf.Pair, tol float64) (Tally, float64, error) {
	stats, _, after, err := s.count(ctx, m, pairs, tol)
	return stats, after, err
}

// count returns the log-likelihood both before and after the times have settled.
func (s *pairSteps[M]) count(ctx context.Context, m M, pairs []tkf.Pair, tol float64) (total Tally, before, after float64, err error) {
	shares := min(len(pairs), maxShares)
	for w := range parallel.Workers(s.threads, shares) {
		if w == len(s.counters) {
			s.counters = append(s.counters, s.newCounter(m))
		}
		s.counters[w].reset(m)
	}
	for len(s.tallies) < shares {
		s.tallies = append(s.tallies, Tally{})
	}
	firsts, lasts := make([]float64, shares), make([]float64, shares)
	err = parallel.For(ctx, s.threads, shares, func(worker, share int) error {
		counter, tally := s.counters[worker], s.tallies[share]
		for i := share; i < len(pairs); i += shares {
			first, last, err := s.settle(ctx, counter, &pairs[i], tol)
			if err != nil {
				return err
			}
			if err := counter.add(tally, pairs[i].Time); err != nil {
				return err
			}
			firsts[share] += first
			lasts[share] += last
		}
		counter.flush(tally)
		return nil
	})
	if err != nil {
		s.tallies = nil
		return nil, 0, 0, err
	}
	total = Tally{}
	for _, tally := range s.tallies[:shares] {
		tally.drain(total)
	}
	return total, floats.Sum(firsts), floats.Sum(lasts), nil
}

// Beyond farTime a pair's likelihood is so flat that EM steps only creep, so
// its time always settles to farTol.
const (
	farTime = 4
	farTol  = 0.003
)

// settle takes EM steps in log time, lengthened by the secant rule where that
// gains. It returns the log-likelihoods of its first and last alignments, and
// leaves p one EM step past the last.
func (s *pairSteps[M]) settle(ctx context.Context, c pairCounter[M], p *tkf.Pair, tol float64) (first, last float64, err error) {
	const maxRounds = 40
	trial := *p
	if !s.fixTimes {
		trial.Time = startTime(p.Time)
	}
	var lastStep, lastMove float64
	for round := 1; ; round++ {
		if err := ctx.Err(); err != nil {
			return 0, 0, err
		}
		score, err := c.align(trial)
		if err != nil || s.fixTimes {
			return score, score, err
		}
		if round == 1 {
			first = score
		} else if score < last-1e-13*math.Abs(last) && trial.Time != p.Time {
			trial.Time, lastMove = p.Time, lastStep // the plain step cannot lose
			continue
		}
		last = score
		if p.Time, err = c.improveTime(trial.Time); err != nil {
			return 0, 0, err
		}
		step := math.Log(p.Time / trial.Time)
		move := step
		if round > 1 && math.Abs(step) < 1 && step != 0 {
			if move = step * lastMove / (lastStep - step); !(move*step > 0) { // no maximum in sight
				move = math.Copysign(2*lastMove, step)
			}
			move = max(-1, min(move, 1))
		}
		if p.Time > farTime {
			tol = min(tol, farTol)
		}
		if math.Abs(move) <= tol || round >= maxRounds {
			return first, last, nil
		}
		next := boundTime(trial.Time * math.Exp(move))
		if move == step {
			next = p.Time
		}
		trial.Time, lastStep, lastMove = next, step, math.Log(next/trial.Time)
	}
}

// startTime returns where the search for a time begins. A time that no pair
// can have is passed on, for the aligner to refuse.
func startTime(t float64) float64 {
	switch {
	case t == 0:
		return 1
	case t > 0:
		return boundTime(t)
	}
	return t
}

func boundTime(t float64) float64 { return max(tkf.MinTime, min(t, tkf.MaxTime)) }

// appendTimes ends the vector of an [Accelerator] with the fitted times.
func (s *pairSteps[M]) appendTimes(x []float64, pairs []tkf.Pair) []float64 {
	if s.fixTimes {
		return x
	}
	for i := range pairs {
		x = append(x, math.Log(startTime(pairs[i].Time)))
	}
	return x
}

// setTimes takes the times from what appendTimes added.
func (s *pairSteps[M]) setTimes(x []float64, pairs []tkf.Pair) {
	for i, logTime := range x {
		pairs[i].Time = boundTime(math.Exp(logTime))
	}
}
