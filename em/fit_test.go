package em

import (
	"context"
	"errors"
	"math"
	"slices"
	"testing"
)

// creep is an "EM" whose steps close a fixed fraction of the gap to a known
// maximum at 0, and whose item state counts the steps behind each model.
type creep struct {
	rate  float64
	below float64 // Unpack refuses a value below this
}

func (c creep) Expect(_ context.Context, x float64, steps []float64) (float64, float64, error) {
	steps[0] += x * (1 - c.rate)
	return x * c.rate, -x * x, nil
}

func (creep) Maximize(_ context.Context, _, next float64) (float64, error) { return next, nil }

func (creep) Pack(x float64, steps []float64) []float64 { return []float64{x, steps[0]} }

func (c creep) Unpack(x []float64, _ float64, steps []float64) (float64, error) {
	steps[0] = x[1]
	if x[0] < c.below {
		return 0, errors.New("out of range")
	}
	return x[0], nil
}

func TestFitStopsNearTheMaximumOfASlowProblem(t *testing.T) {
	var iterations []int
	for _, plain := range []bool{true, false} {
		var objectives []float64
		state := []float64{0}
		fit, err := Fit(t.Context(), creep{rate: 0.99, below: -1}, 1, state, Options{
			MaxIter: 5000, NoAcceleration: plain,
			Progress: func(s Step) { objectives = append(objectives, s.Objective) },
		})
		if err != nil || !fit.Converged || fit.Objective < -1e-6 || !slices.IsSorted(objectives) {
			t.Errorf("plain %v: got %+v, %v", plain, fit, err)
		}
		if math.Abs(state[0]+fit.Model-1) > 1e-9 {
			t.Errorf("plain %v: item state %v does not go with model %v", plain, state[0], fit.Model)
		}
		iterations = append(iterations, fit.Iterations)
	}
	if iterations[1]*20 > iterations[0] {
		t.Errorf("SQUAREM took %d steps and plain EM %d", iterations[1], iterations[0])
	}
}

func TestFitUndoesARefusedJump(t *testing.T) {
	state := []float64{0}
	fit, err := Fit(t.Context(), creep{rate: 0.9, below: 0.4}, 1, state, Options{MaxIter: 5})
	if err != nil || fit.Converged || fit.Iterations != 5 || math.Abs(state[0]+fit.Model-1) > 1e-12 {
		t.Errorf("got %+v, %v, with item state %v", fit, err, state[0])
	}
}

func TestFitReturnsItsBestWhenStopped(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	fit, err := Fit(ctx, creep{rate: 0.5}, 1, []float64{0}, Options{Progress: func(s Step) {
		if s.Iteration == 2 {
			cancel()
		}
	}})
	if !errors.Is(err, context.Canceled) || fit.Model != 0.5 || fit.LogLikelihood != -0.25 || fit.Converged {
		t.Errorf("canceled: got %+v, %v", fit, err)
	}
	if fit, err := Fit(t.Context(), creep{rate: 2}, 1, []float64{0}, Options{}); !errors.Is(err, ErrDescent) || fit.Model != 1 {
		t.Errorf("wrong M-step: got %+v, %v", fit, err)
	}
	if _, err := Fit(t.Context(), creep{}, math.NaN(), []float64{0}, Options{}); err == nil {
		t.Error("a NaN objective gave no error")
	}
}
