package optimize_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"gonum.org/v1/gonum/floats"
	gonum "gonum.org/v1/gonum/optimize"
	"pgregory.net/rapid"

	"github.com/ramus-phylo/ramus/optimize"
)

func TestProblems(t *testing.T) {
	for name, method := range map[string]optimize.Method{"BFGS": optimize.BFGS, "LBFGS": optimize.LBFGS} {
		standard, horizon := 0, 0
		for _, p := range problems(t) {
			f := exact(formulas[p.Name])
			if got := f(nil, p.Start); math.Abs(got/p.AtStart-1) > 1e-10 {
				t.Fatalf("%s is %g at its start, want %g", p.Name, got, p.AtStart)
			}
			calls := 0
			res, err := optimize.Minimize(t.Context(), func(grad, x []float64) float64 {
				calls++
				return f(grad, x)
			}, p.Start, optimize.Options{Method: method})
			if err != nil || !res.Converged || !p.solvedBy(res.F) || res.Evaluations != calls {
				t.Errorf("%s on %s: f = %g, %v, %d of %d calls counted, error %v", name, p.Name, res.F, res.Status, res.Evaluations, calls, err)
			}
			if p.Standard {
				standard += calls
			} else {
				horizon += calls
			}
		}
		t.Logf("%s: %d evaluations on the standard problems, %d on the others", name, standard, horizon)
		if standard > 1100 {
			t.Errorf("%s took %d evaluations, want at most 1100", name, standard)
		}
	}
}

func TestStatuses(t *testing.T) {
	nan := math.NaN()
	// exceptAt is the parabola (x − 1)², but for what odd returns where it applies.
	exceptAt := func(applies func(x float64) bool, value, slope float64) optimize.Func {
		return curve(func(x float64) (float64, float64) {
			if applies(x) {
				return value, slope
			}
			return (x - 1) * (x - 1), 2 * (x - 1)
		})
	}
	for _, c := range []struct {
		want      optimize.Status
		converged bool
		f         optimize.Func
		start     []float64
		opt       optimize.Options
	}{
		{optimize.Gradient, true, rosenbrock, []float64{1, 1}, optimize.Options{}},
		{optimize.Gradient, true, rosenbrock, nil, optimize.Options{}},
		{optimize.MaxIter, false, rosenbrock, []float64{-1, 1}, optimize.Options{MaxIter: 3}},
		{optimize.NullStep, true, curve(func(x float64) (float64, float64) { return math.Abs(x - 1), math.Copysign(1, x-1) }), []float64{1}, optimize.Options{}},
		{optimize.SmallStep, true, curve(func(x float64) (float64, float64) { return x + 0*math.Sqrt(x-1), 1 }), []float64{1 + 1e-10}, optimize.Options{}},
		{optimize.Slope, true, curve(func(x float64) (float64, float64) { return 1 + math.Exp(-x), -math.Exp(-x) }), []float64{0}, optimize.Options{Tol: -1, SlopeTol: 1e-3}},
		{optimize.NoFiniteStep, false, exceptAt(func(x float64) bool { return x != 3 }, nan, nan), []float64{3}, optimize.Options{}},
		{optimize.BadGradient, false, exceptAt(func(x float64) bool { return x != 3 }, 1, nan), []float64{3}, optimize.Options{}},
		{optimize.Hole, false, exceptAt(func(x float64) bool { return math.Abs(x-1) < 0.1 }, nan, nan), []float64{1.3}, optimize.Options{}},
		{optimize.Budget, false, curve(func(x float64) (float64, float64) { return x, 1 }), []float64{0}, optimize.Options{}},
	} {
		res, err := optimize.Minimize(t.Context(), c.f, c.start, c.opt)
		if err != nil || res.Status != c.want || res.Converged != c.converged {
			t.Errorf("got %v (converged %t, error %v), want %v", res.Status, res.Converged, err, c.want)
		}
	}
}

func TestBadInput(t *testing.T) {
	start := []float64{-1, 1}
	for want, c := range map[string]struct {
		f   optimize.Func
		opt optimize.Options
	}{
		"f is not finite":           {f: func(_, x []float64) float64 { return math.Log(x[0]) }},
		"gradient is not finite":    {f: func(g, _ []float64) float64 { g[1] = math.Inf(1); return 0 }},
		"-1 is not strictly":        {rosenbrock, optimize.Options{Transform: optimize.Positive(2)}},
		"the transform has 3":       {rosenbrock, optimize.Options{Transform: optimize.Free(3)}},
		"held indices [7]":          {rosenbrock, optimize.Options{Transform: optimize.Hold(map[int]float64{7: 1}, optimize.Free(1))}},
		"C1 < C2":                   {rosenbrock, optimize.Options{LineSearch: optimize.LineSearch{C1: 0.95}}},
		"Decrease < 1":              {rosenbrock, optimize.Options{LineSearch: optimize.LineSearch{Decrease: 1}}},
		"InverseHessian has 3":      {rosenbrock, optimize.Options{InverseHessian: []float64{1, 1, 1}}},
		"MaxIter and SlopeEvery mu": {rosenbrock, optimize.Options{MaxIter: -1}},
	} {
		res, err := optimize.Minimize(t.Context(), c.f, start, c.opt)
		if err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, optimize.ErrBadStart) != (res.Status == optimize.BadStart) {
			t.Errorf("got %v with status %v, want an error with %q", err, res.Status, want)
		}
	}
}

func TestResultIsTheLowestPointSeen(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		wave, wall := rapid.Float64Range(0, 9).Draw(t, "wave"), rapid.Float64Range(3, 9).Draw(t, "wall")
		bumpy := exact(func(x []num) num {
			return sq(x...)/10 + exp(complex(math.Sin(wave), 0)*x[0]) + banana(x)/100 - logOrNaN(complex(wall, 0)-x[1])
		})
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		lowest, left := math.Inf(1), rapid.IntRange(1, 40).Draw(t, "calls")
		res, err := optimize.Minimize(ctx, func(grad, x []float64) float64 {
			f := bumpy(grad, x)
			if f < lowest {
				lowest = f
			}
			if left--; left == 0 {
				cancel()
			}
			return f
		}, rapid.SliceOfN(rapid.Float64Range(-2, 2), 2, 2).Draw(t, "start"), optimize.Options{})
		if res.F != lowest || bumpy(nil, res.X) != lowest || left < -1 {
			t.Fatalf("got f = %g, lowest seen %g, %d calls after cancellation", res.F, lowest, -left)
		}
		if errors.Is(err, context.Canceled) != (res.Status == optimize.Canceled) {
			t.Fatalf("status %v with error %v", res.Status, err)
		}
	})
}

func TestNoAllocationPerIteration(t *testing.T) {
	start := slices.Repeat([]float64{0.1, 3}, 3)
	transform := optimize.Join(optimize.Ordered(2, 0, 9), optimize.Hold(map[int]float64{1: 1}, optimize.Positive(3)))
	for _, method := range []optimize.Method{optimize.BFGS, optimize.LBFGS} {
		allocs := func(iterations int) float64 {
			opt := optimize.Options{Method: method, Memory: 3, MaxIter: iterations, Transform: transform, Progress: func(optimize.Step) {}}
			return testing.AllocsPerRun(5, func() {
				if res, _ := optimize.Minimize(context.Background(), rosenbrock, start, opt); res.Iterations != iterations {
					t.Fatalf("ran %d iterations, want %d", res.Iterations, iterations)
				}
			})
		}
		if few, many := allocs(1), allocs(12); few != many {
			t.Errorf("method %d: %g allocations for 1 iteration and %g for 12", method, few, many)
		}
	}
}

func TestManyVariables(t *testing.T) {
	res, err := optimize.Minimize(t.Context(), rosenbrock, slices.Repeat([]float64{-1.2, 1}, 10000), optimize.Options{})
	if err != nil || !res.Converged || res.F > 1e-8 {
		t.Errorf("f = %g, %v, error %v", res.F, res.Status, err)
	}
}

func TestExactInverseHessianSolvesAQuadraticAtOnce(t *testing.T) {
	f := exact(func(x []num) num { return sq(1000*x[0], x[1]/10) / 2 })
	for _, method := range []optimize.Method{optimize.BFGS, optimize.LBFGS} {
		res, err := optimize.Minimize(t.Context(), f, []float64{3, 4}, optimize.Options{Method: method, InverseHessian: []float64{1e-6, 100}})
		if err != nil || !res.Converged || res.Evaluations != 2 {
			t.Errorf("method %d: %v after %d evaluations, error %v", method, res.Status, res.Evaluations, err)
		}
	}
}

func TestMultiStart(t *testing.T) {
	wells := func() optimize.Func {
		return exact(func(x []num) num { return sq(x[0]*x[0]-1) + x[0]/4 + 0*logOrNaN(5-x[0]) })
	}
	starts := [][]float64{{6}, {1.1}, {-1.2}, {-1.2}}
	seen := map[int]bool{}
	best, all, err := optimize.MultiStart(t.Context(), wells, starts, optimize.Options{Threads: 3, Progress: func(s optimize.Step) { seen[s.Start] = true }})
	if err != nil || best.X[0] > -1 || all[0].Status != optimize.BadStart || all[1].X[0] < 0 || len(seen) != 3 {
		t.Errorf("best %+v of %+v, progress from %v, error %v", best, all, seen, err)
	}
	_, serial, _ := optimize.MultiStart(t.Context(), wells, starts, optimize.Options{Threads: 1})
	if diff := cmp.Diff(serial, all); diff != "" {
		t.Error(diff)
	}
	if _, _, err := optimize.MultiStart(t.Context(), wells, starts[:1], optimize.Options{}); !errors.Is(err, optimize.ErrBadStart) {
		t.Errorf("only a bad start: got %v", err)
	}
}

func asGonum(f optimize.Func) gonum.Problem {
	return gonum.Problem{
		Func: func(x []float64) float64 { return f(nil, x) },
		Grad: func(grad, x []float64) { f(grad, x) },
	}
}

func TestGonumMethodWithOurLineSearch(t *testing.T) {
	for _, p := range problems(t) {
		method := &gonum.BFGS{Linesearcher: &optimize.Linesearcher{}}
		res, err := gonum.Minimize(asGonum(exact(formulas[p.Name])), p.Start, &gonum.Settings{GradientThreshold: 1e-6}, method)
		if res == nil || !p.solvedBy(res.F) {
			t.Errorf("%s: %+v, error %v", p.Name, res, err)
		}
	}
}

func TestMinimizeProblem(t *testing.T) {
	p := asGonum(exact(formulas["walled_rosenbrock"]))
	for range 2 {
		res, err := optimize.MinimizeProblem(t.Context(), p, []float64{-1.25, 1}, optimize.Options{})
		if err != nil || !res.Converged || !floats.EqualApprox(res.X, []float64{1, 1}, 1e-5) {
			t.Errorf("got %v, %v, error %v", res.X, res.Status, err)
		}
		p.Grad = nil
	}
	broken := errors.New("broken")
	p.Status = func() (gonum.Status, error) { return gonum.Failure, broken }
	if _, err := optimize.MinimizeProblem(t.Context(), p, []float64{0, 0}, optimize.Options{}); !errors.Is(err, broken) {
		t.Errorf("got %v, want the problem's error", err)
	}
}

func TestAdam(t *testing.T) {
	// By hand: the first move is the rate; the second has m̂ = −1/19 and v̂ = 1.
	a, x := optimize.Adam{Rate: 0.5}, []float64{0}
	for _, step := range [][2]float64{{1, -0.5}, {-1, -0.5 + 0.5/19}} {
		if err := a.Update(x, step[:1]); err != nil || math.Abs(x[0]-step[1]) > 1e-7 {
			t.Errorf("moved to %g, want %g; error %v", x[0], step[1], err)
		}
	}
	if err := a.Update(x, []float64{math.NaN()}); err == nil || a.Steps != 2 || math.IsNaN(x[0]) {
		t.Errorf("a NaN gradient gave error %v, step %d and x = %g", err, a.Steps, x[0])
	}

	barrier := curve(func(x float64) (float64, float64) { return 10*x - math.Log(x), 10 - 1/x })
	res, err := (&optimize.Adam{Rate: 0.1}).Minimize(t.Context(), barrier, []float64{1}, optimize.Options{MaxIter: 5000})
	if err != nil || !res.Converged || math.Abs(res.X[0]-0.1) > 1e-6 {
		t.Errorf("got %v, %v, error %v", res.X, res.Status, err)
	}
}

func TestCheckGradient(t *testing.T) {
	for _, x := range []float64{1e-7, 0.3, 1e5} {
		for factor, right := range map[float64]bool{1: true, 1.001: false} {
			f := curve(func(x float64) (float64, float64) { return math.Log(x), factor / x })
			if err := optimize.CheckGradient(f, []float64{x}, 0); (err == nil) != right {
				t.Errorf("gradient times %g at %g: %v", factor, x, err)
			}
		}
	}
}

func BenchmarkMinimize(b *testing.B) {
	for name, pairs := range map[string]int{"BFGS/10": 5, "LBFGS/10000": 5000} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			start := slices.Repeat([]float64{-1.2, 1}, pairs)
			for b.Loop() {
				if _, err := optimize.Minimize(b.Context(), rosenbrock, start, optimize.Options{}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
