package svi

import (
	"fmt"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/em"
	"github.com/ramus-phylo/ramus/optimize"
)

// An objective is what gradient methods minimize: the penalty less the log
// posterior, per item, as a function of the shift from the start.
type objective[M any] struct {
	em.Differentiator[M]
	start   M
	prior   em.Penalizer[M] // may be nil
	penalty func(M) float64 // may be nil
}

// objective may be called only if the learner is an [em.Differentiator].
func (p Problem[M, D]) objective() objective[M] {
	o := objective[M]{Differentiator: p.Learner.(em.Differentiator[M]), start: p.Start, penalty: p.Penalty}
	o.prior, _ = p.Learner.(em.Penalizer[M])
	return o
}

// origin returns the shift that leads to the start itself.
func (o objective[M]) origin() ([]float64, error) {
	g, err := o.Gradient(o.start, em.Tally{})
	return make([]float64, len(g)), err
}

func (o objective[M]) value(m M, logLikelihood float64, items int) float64 {
	sum := -logLikelihood
	if o.prior != nil {
		sum -= o.prior.LogPrior(m)
	}
	if o.penalty != nil {
		sum += o.penalty(m)
	}
	return sum / float64(items)
}

// gradient sets dst, given the statistics expected of all the items under m.
func (o objective[M]) gradient(dst []float64, m M, stats em.Tally, items int) error {
	uphill, err := o.Gradient(m, stats)
	if err != nil {
		return err
	} else if len(uphill) != len(dst) {
		return fmt.Errorf("svi: the gradient has %d elements, and had %d at the start", len(uphill), len(dst))
	}
	clear(dst)
	if o.penalty != nil {
		optimize.Differentiate(func(dx []float64) float64 {
			near, moveErr := o.Move(m, dx)
			if moveErr != nil {
				err = moveErr
				return 0
			}
			return o.penalty(near)
		})(dst, make([]float64, len(dst)))
	}
	floats.Sub(dst, uphill)
	floats.Scale(1/float64(items), dst)
	return err
}
