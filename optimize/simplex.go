package optimize

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"
)

// Simplex keeps n ≥ 1 parameters positive and their sum at total. They stand as
// 1 : exp(s[0]) : ... : exp(s[n−2]), so there are n − 1 scores.
func Simplex(n int, total float64) Transform { return simplex{n, total} }

type simplex struct {
	n     int
	total float64
}

func (t simplex) Dims() (params, scores int) { return t.n, max(t.n-1, 0) }

func (t simplex) Params(x, s []float64) {
	top := topScore(s)
	x[0] = exp(-top)
	for i := range s {
		x[i+1] = exp(s[i] - top)
	}
	floats.Scale(t.total/floats.Sum(x), x)
}

func (t simplex) Scores(s, x []float64) error {
	if err := checkInside(x, 0, math.Inf(1)); err != nil {
		return err
	}
	sum := floats.Sum(x)
	if matches := math.Abs(sum/t.total-1) <= 1e-6; !matches {
		return fmt.Errorf("the parameters of a simplex sum to %g, not %g", sum, t.total)
	}
	for i := range s {
		s[i] = math.Log(x[i+1]) - math.Log(x[0])
	}
	return nil
}

func (t simplex) Chain(ds, dx, s []float64) {
	top := topScore(s)
	sum := exp(-top)
	mean := sum * dx[0]
	for i := range s {
		ds[i] = exp(s[i] - top)
		sum += ds[i]
		mean += ds[i] * dx[i+1]
	}
	mean /= sum
	for i := range ds {
		ds[i] *= t.total / sum * (dx[i+1] - mean)
	}
}

// topScore returns the largest of s and the first parameter's fixed score, 0.
func topScore(s []float64) float64 {
	top := 0.0
	for _, v := range s {
		top = max(top, v)
	}
	return top
}

// Shares keeps n parameters at or above 0 and their sum below total, as
// x[i] = total·s[i]²/(1 + Σs²). It suits the probabilities of exclusive events,
// any of which may never happen.
func Shares(n int, total float64) Transform { return shares{n, total} }

type shares struct {
	n     int
	total float64
}

func (t shares) Dims() (params, scores int) { return t.n, t.n }

func (t shares) Params(x, s []float64) {
	scale := t.total / (1 + floats.Dot(s, s))
	for i, v := range s {
		x[i] = scale * v * v
	}
}

func (t shares) Scores(s, x []float64) error {
	if err := checkInside(x, 0, t.total); err != nil {
		return err
	}
	sum := floats.Sum(x)
	if len(x) > 0 && sum >= t.total {
		return fmt.Errorf("shares sum to %g, which is not below %g", sum, t.total)
	}
	for i, v := range x {
		s[i] = math.Sqrt(v / (t.total - sum))
	}
	return nil
}

func (t shares) Chain(ds, dx, s []float64) {
	norm := 1 + floats.Dot(s, s)
	mean := 0.0
	for i, v := range s {
		mean += dx[i] * v * v / norm
	}
	for i, v := range s {
		ds[i] = 2 * t.total * v / norm * (dx[i] - mean)
	}
}
