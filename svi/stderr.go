package svi

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/ramus-phylo/ramus/em"
)

// Uncertainty is the sampling error of a parameter.
type Uncertainty struct {
	em.Parameter
	StandardError float64
	// RelativeVariance is v, the squared relative error times the number of
	// items. [ItemsNeeded] turns it into the size of a data set.
	RelativeVariance float64
}

// ItemsNeeded returns v/ε², the number of items that give a parameter of
// relative variance v the relative standard error ε. For a component of a
// mixture, v includes the division by its weight.
func ItemsNeeded(relativeVariance, relativeError float64) float64 {
	return math.Ceil(relativeVariance / (relativeError * relativeError))
}

// Errors are taken from at most maxSample items, in at most maxParts sums.
const (
	maxSample = 2000
	maxParts  = 500
)

// StepErrors returns the errors that one EM step from m, on as many items,
// leaves in the parameters that l describes. That is the delta method through
// the M-step (Holmes and Large, B.35, B.36 and B.39), and the size of SVI's
// noise. The converged estimate has the larger [StandardErrors].
//
// It looks at 2,000 of the items at most, and may change their state.
func StepErrors[M, D any](ctx context.Context, l em.Learner[M, D, em.Tally], m M, items []D) ([]Uncertainty, error) {
	p := Problem[M, D]{Learner: l, Start: m, Items: items}
	_, parts, err := p.sample(ctx)
	if err != nil {
		return nil, err
	}
	mean := em.Tally{}
	for _, part := range parts {
		mean.AddScaled(1/float64(len(parts)), part)
	}
	_, deviations, err := linearize(mean, parts, func(stats em.Tally) ([]float64, error) {
		next, err := l.Maximize(ctx, m, stats)
		if err != nil {
			return nil, err
		}
		return p.describe(next).values(), nil
	})
	if err != nil {
		return nil, err
	}
	return p.uncertainties(deviations), nil
}

// StandardErrors returns the errors of the parameters that l describes, where m
// is the estimate from items. The learner must be an [em.Differentiator].
//
// It applies the delta method to the sandwich H⁻¹·V·H⁻¹ of the objective's
// Hessian and the variance of the items' gradients. That holds also if the
// model is wrong, but needs independent items. It looks at 2,000 of them at
// most, once for each free parameter, and may change their state.
func StandardErrors[M, D any](ctx context.Context, l em.Learner[M, D, em.Tally], m M, items []D) ([]Uncertainty, error) {
	if _, ok := l.(em.Differentiator[M]); !ok {
		return nil, errors.New("svi: standard errors need a gradient, and the learner is no em.Differentiator")
	}
	p := Problem[M, D]{Learner: l, Start: m, Items: items}
	sample, parts, err := p.sample(ctx)
	if err != nil {
		return nil, err
	}
	o := p.objective()
	dx, err := o.origin()
	if err != nil {
		return nil, err
	}
	n := len(dx)
	gradients, center := mat.NewDense(len(parts), n, nil), make([]float64, n)
	for k, part := range parts {
		if err := o.gradient(gradients.RawRowView(k), m, part, len(items)); err != nil {
			return nil, err
		}
		floats.AddScaled(center, 1/float64(len(parts)), gradients.RawRowView(k))
	}

	const shift = 0.02
	values := p.describe(m).values()
	hessian, slopes := mat.NewDense(n, n, nil), mat.NewDense(n, len(values), nil)
	for i := range dx {
		clear(dx)
		dx[i] = shift
		near, err := o.Move(m, dx)
		if err != nil {
			return nil, err
		}
		stats, _, err := expect(ctx, l, near, sample, 1e-3)
		if err != nil {
			return nil, err
		}
		row := hessian.RawRowView(i)
		if err := o.gradient(row, near, scaled(float64(len(items))/float64(len(sample)), stats), len(items)); err != nil {
			return nil, err
		}
		floats.Sub(row, center)
		floats.SubTo(slopes.RawRowView(i), p.describe(near).values(), values)
	}

	// Both matrices lack the division by the shift, which cancels. Directions
	// that change nothing, such as a common factor in weights, are left out.
	var svd mat.SVD
	if !svd.Factorize(hessian, mat.SVDThin) || svd.Rank(1e-7) == 0 {
		return nil, errors.New("svi: the data say nothing of the parameters")
	}
	var influence, effects mat.Dense
	svd.SolveTo(&influence, slopes, svd.Rank(1e-7))
	effects.Mul(influence.T(), gradients.T())
	deviations := make([][]float64, len(values))
	for i := range deviations {
		deviations[i] = effects.RawRowView(i)
	}
	return p.uncertainties(deviations), nil
}

// sample returns a sample of the items, and the statistics of its equal parts
// under the start, each scaled up to all the items.
func (p Problem[M, D]) sample(ctx context.Context) (sample []D, parts []em.Tally, err error) {
	if len(p.describe(p.Start).Parameters) == 0 {
		return nil, nil, errors.New("svi: the learner describes no parameters")
	} else if len(p.Items) < 2 {
		return nil, nil, errors.New("svi: errors need at least two items")
	}
	count, size := partition(len(p.Items))
	for _, i := range rand.New(rand.NewPCG(0, 0)).Perm(len(p.Items))[:count*size] {
		sample = append(sample, p.Items[i])
	}
	for k := range count {
		stats, _, err := expect(ctx, p.Learner, p.Start, sample[k*size:(k+1)*size], 1e-3)
		if err != nil {
			return nil, nil, err
		}
		parts = append(parts, scaled(float64(len(p.Items))/float64(size), stats))
	}
	return sample, parts, nil
}

func partition(items int) (parts, size int) {
	items = min(items, maxSample)
	size = (items-1)/maxParts + 1
	return items / size, size
}

// uncertainties takes for each parameter the change that each part would make
// if it stood for all the items.
func (p Problem[M, D]) uncertainties(deviations [][]float64) []Uncertainty {
	_, size := partition(len(p.Items))
	var result []Uncertainty
	for i, parameter := range p.describe(p.Start).Parameters {
		perItem := stat.Variance(deviations[i], nil) * float64(size)
		u := Uncertainty{Parameter: parameter, StandardError: math.Sqrt(perItem / float64(len(p.Items)))}
		if perItem > 0 {
			u.RelativeVariance = perItem / (u.Value * u.Value)
		}
		result = append(result, u)
	}
	return result
}
