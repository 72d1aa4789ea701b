package optimize_test

import (
	"context"
	"math"
	"testing"

	"pgregory.net/rapid"

	"github.com/ramus-phylo/ramus/optimize"
)

func profile(t rapid.TB, f, quantity optimize.Func, start []float64, opt optimize.ProfileOptions) optimize.Range {
	t.Helper()
	fit, err := optimize.Minimize(context.Background(), f, start, opt.Options)
	if err != nil {
		t.Fatal(err)
	}
	r, err := optimize.Profile(context.Background(), f, quantity, fit, opt)
	if err != nil || !r.Converged {
		t.Fatalf("got %+v, error %v", r, err)
	}
	return r
}

func TestProfileOfAGaussian(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sd := math.Pow(10, rapid.Float64Range(-3, 2).Draw(t, "log sd"))
		tilt := rapid.Float64Range(-3, 3).Draw(t, "tilt")
		// x[0] and x[1] − tilt·x[0] are independent, so their sum's variance is known.
		f := exact(func(x []num) num { return sq((x[0]-1)/complex(sd, 0), x[1]-complex(tilt, 0)*x[0]) / 2 })
		r := profile(t, f, exact(func(x []num) num { return x[0] + x[1] }), []float64{0, 1}, optimize.ProfileOptions{})
		half := math.Sqrt(2*1.92) * math.Hypot((1+tilt)*sd, 1)
		if math.Abs(r.Low.Value-(1+tilt-half)) > 1e-3*half || math.Abs(r.High.Value-(1+tilt+half)) > 1e-3*half {
			t.Fatalf("got [%g, %g], want %g ± %g", r.Low.Value, r.High.Value, 1+tilt, half)
		}
	})
}

func TestProfileOfAnEstimateOnItsBound(t *testing.T) {
	// No success in 50 trials.
	f := curve(func(p float64) (float64, float64) { return -50 * math.Log1p(-p), 50 / (1 - p) })
	want := -math.Expm1(-1.92 / 50)
	for _, tr := range []optimize.Transform{optimize.Interval(1, 0, 1), optimize.ClosedInterval(1, 0, 1), optimize.Shares(1, 1)} {
		for _, upper := range []float64{0, 1} { // the range unstated and stated
			r := profile(t, f, optimize.Coordinate(0), []float64{0.3}, optimize.ProfileOptions{Options: optimize.Options{Transform: tr}, Max: upper})
			if !r.Low.AtBound || r.Low.Value > 1e-6 || r.High.AtBound || math.Abs(r.High.Value/want-1) > 1e-3 {
				t.Errorf("%T: got %+v, want [0, %g]", tr, r, want)
			}
		}
	}
}

func TestProfileThatLevelsOff(t *testing.T) {
	// To the right f approaches 1 and never rises by 1.92.
	f := exact(func(x []num) num { return sq(1 - exp(-x[0])) })
	for _, upper := range []float64{7, inf} {
		r := profile(t, f, optimize.Coordinate(0), []float64{0.5}, optimize.ProfileOptions{Min: -inf, Max: upper})
		if want := -math.Log(1 + math.Sqrt(1.92)); math.Abs(r.Low.Value-want) > 1e-3 || !r.High.AtBound || r.High.Value != upper {
			t.Errorf("got %+v, want [%g, %g]", r, want, upper)
		}
	}
}
