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
	return s.Settle(ctx, m, pairs, math.Inf(1))
}

// Settle aligns each pair again until its time moves by a factor below 1+tol.
func (s *pairSteps[M]) Settle(ctx context.Context, m M, pairs []tkf.Pair, tol float64) (Tally, float64, error) {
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
	scores := make([]float64, shares)
	err := parallel.For(ctx, s.threads, shares, func(worker, share int) error {
		counter, tally := s.counters[worker], s.tallies[share]
		for i := share; i < len(pairs); i += shares {
			score, err := s.settle(ctx, counter, &pairs[i], tol)
			if err != nil {
				return err
			}
			if err := counter.add(tally, pairs[i].Time); err != nil {
				return err
			}
			scores[share] += score
		}
		counter.flush(tally)
		return nil
	})
	if err != nil {
		s.tallies = nil
		return nil, 0, err
	}
	total := Tally{}
	for _, tally := range s.tallies[:shares] {
		tally.drain(total)
	}
	return total, floats.Sum(scores), nil
}

// settle takes EM steps in log time, lengthened by the secant rule. It returns
// the log-likelihood of the last alignment, and leaves p one EM step past it.
func (s *pairSteps[M]) settle(ctx context.Context, c pairCounter[M], p *tkf.Pair, tol float64) (float64, error) {
	const maxRounds, maxStretch = 40, 10
	trial := *p
	if !s.fixTimes {
		trial.Time = startTime(p.Time)
	}
	var lastStep, lastMove float64
	for round := 1; ; round++ {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		score, err := c.align(trial)
		if err != nil || s.fixTimes {
			return score, err
		}
		if p.Time, err = c.improveTime(trial.Time); err != nil {
			return 0, err
		}
		step := math.Log(p.Time / trial.Time)
		move := step
		if round > 1 && math.Abs(step) < 1 {
			stretch := lastMove / (lastStep - step)
			if !(stretch > 0) { // the steps are not shrinking yet
				stretch = 2
			}
			move = max(-1, min(step*min(stretch, maxStretch), 1))
		}
		if math.Abs(move) <= tol || round == maxRounds {
			return score, nil
		}
		trial.Time = boundTime(trial.Time * math.Exp(move))
		lastStep, lastMove = step, move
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
