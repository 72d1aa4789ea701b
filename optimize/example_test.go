package optimize_test

import (
	"context"
	"fmt"
	"log"
	"math"
	"math/rand/v2"

	gonum "gonum.org/v1/gonum/optimize"

	"github.com/ramus-phylo/ramus/optimize"
)

func ExampleMinimize() {
	// The first step lands below 0, where the logarithm is NaN.
	f := func(grad, x []float64) float64 {
		grad[0] = 20 - 1/x[0]
		return 20*x[0] - math.Log(x[0])
	}
	res, err := optimize.Minimize(context.Background(), f, []float64{0.5}, optimize.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.4f %v\n", res.X, res.Status)
	// Output: [0.0500] Gradient
}

func ExampleProfile() {
	counts := []float64{30, 12, 0}
	negLogLikelihood := func(grad, p []float64) (f float64) {
		for i, n := range counts {
			f -= n * math.Log(p[i])
			grad[i] = -n / p[i]
		}
		return f
	}
	ctx, opt := context.Background(), optimize.Options{Transform: optimize.Simplex(3, 1)}
	fit, err := optimize.Minimize(ctx, negLogLikelihood, []float64{0.4, 0.3, 0.3}, opt)
	if err != nil {
		log.Fatal(err)
	}
	for i := range counts {
		r, err := optimize.Profile(ctx, negLogLikelihood, optimize.Coordinate(i), fit, optimize.ProfileOptions{Options: opt, Min: 0, Max: 1})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%.2f (%.2f to %.2f)\n", r.Estimate, r.Low.Value, r.High.Value)
	}
	// Output:
	// 0.71 (0.57 to 0.84)
	// 0.29 (0.16 to 0.43)
	// 0.00 (0.00 to 0.04)
}

func ExampleMultiStart() {
	newFunc := func() optimize.Func {
		return optimize.Differentiate(func(x []float64) float64 { return math.Cos(3*x[0]) + (x[0]-1)*(x[0]-1)/4 })
	}
	best, all, err := optimize.MultiStart(context.Background(), newFunc, [][]float64{{-1}, {1}, {3}}, optimize.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.2f, the best of %d\n", best.X, len(all))
	// Output: [1.04], the best of 3
}

func ExampleAdam() {
	// Find a mean from one noisy observation at a time.
	rng := rand.New(rand.NewPCG(1, 2))
	var adam optimize.Adam
	x := []float64{0}
	for step := range 5000 {
		adam.Rate = 0.1 / math.Sqrt(float64(step+1))
		grad := []float64{x[0] - (3 + rng.NormFloat64()/2)}
		if err := adam.Update(x, grad); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Printf("%.1f\n", x)
	// Output: [3.0]
}

func ExampleLinesearcher() {
	problem := gonum.Problem{
		Func: func(x []float64) float64 { return 20*x[0] - math.Log(x[0]) },
		Grad: func(grad, x []float64) { grad[0] = 20 - 1/x[0] },
	}
	method := &gonum.BFGS{Linesearcher: &optimize.Linesearcher{}}
	res, err := gonum.Minimize(problem, []float64{0.5}, &gonum.Settings{GradientThreshold: 1e-6}, method)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.4f\n", res.X)
	// Output: [0.0500]
}
