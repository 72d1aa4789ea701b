package optimize

import (
	"cmp"
	"errors"
	"fmt"
	"math"
)

// Func returns the objective at x and stores its gradient in every element of
// grad. It must neither change x nor keep either slice. Outside its domain it
// may return NaN or ±Inf and leave grad as it is.
type Func func(grad, x []float64) float64

// ErrBadStart is wrapped by the error of a search that cannot begin, because
// its start breaks a constraint or has no finite value or gradient.
var ErrBadStart = errors.New("optimize: bad start")

// Method is a way to estimate the inverse Hessian.
type Method int

const (
	// Auto is BFGS up to 200 scores and LBFGS above.
	Auto Method = iota
	// BFGS keeps a full matrix: time and memory grow as n² per iteration.
	BFGS
	// LBFGS keeps the last few steps: time and memory grow as n.
	LBFGS
)

const maxAutoDense = 200

// Options tunes a search. The zero value suits most functions. A negative
// tolerance turns its rule off.
type Options struct {
	// Transform constrains the parameters; nil leaves them free.
	Transform Transform
	// NoGradient says that the function computes no gradient. It is then
	// called with a nil grad, and differenced in the scores.
	NoGradient bool

	Method Method
	Memory int // steps that LBFGS remembers; 0 means 10

	// InverseHessian is a first guess at the inverse Hessian in the n scores:
	// its n diagonal elements or, for BFGS, all n×n. Nil means the identity.
	// A good guess saves many iterations on a badly scaled function.
	InverseHessian []float64
	// FullFirstStep tries the whole steepest-descent step, as aphid does. By
	// default it is cut to length 1, lest it land on a distant plateau.
	FullFirstStep bool
	LineSearch    LineSearch

	MaxIter int     // 0 means 1000
	Tol     float64 // see [Gradient]; 0 means 1e-6
	StepTol float64 // see [SmallStep]; 0 means 1e-9

	SlopeTol    float64 // see [Slope]; 0 means 1e-12
	SlopeWindow int     // values that the slope spans; 0 means 20
	SlopeEvery  int     // iterations between looks at the slope; 0 means 5

	Threads  int        // searches that [MultiStart] runs at once; 0 means all cores
	Progress func(Step) // called after each iteration; nil is silent
}

// Step describes one iteration. Its slice is valid only during the callback.
type Step struct {
	Start       int // index of the start under [MultiStart], else 0
	Iteration   int // from 1
	Evaluations int
	X           []float64 // parameters
	F           float64
	GradNorm    float64 // largest magnitude in the gradient by the scores
	StepSize    float64 // the multiple of the search direction that was taken
	Search      Status  // how the line search ended
}

// Result is the outcome of a search.
type Result struct {
	X     []float64 // the parameters with the lowest value seen
	F     float64   // the value at X
	Start []float64 // the parameters that the search began with

	Scores []float64 // the scores of X; equal to X without a Transform
	Grad   []float64 // the gradient by the scores
	// InverseHessian is BFGS's last estimate, n×n in the scores, or nil. It is
	// good for starting a similar search, and too rough for standard errors.
	InverseHessian []float64

	Status      Status
	Converged   bool
	Iterations  int
	Evaluations int // of value and gradient together
}

func (o Options) withDefaults() (Options, error) {
	o.Memory = cmp.Or(o.Memory, 10)
	o.MaxIter = cmp.Or(o.MaxIter, 1000)
	o.Tol = cmp.Or(o.Tol, 1e-6)
	o.StepTol = cmp.Or(o.StepTol, 1e-9)
	o.SlopeTol = cmp.Or(o.SlopeTol, 1e-12)
	o.SlopeWindow = cmp.Or(o.SlopeWindow, 20)
	o.SlopeEvery = cmp.Or(o.SlopeEvery, 5)
	switch {
	case o.Method < Auto || o.Method > LBFGS:
		return o, fmt.Errorf("optimize: unknown method %d", o.Method)
	case o.Memory < 0 || o.MaxIter < 0 || o.SlopeEvery < 0:
		return o, errors.New("optimize: Memory, MaxIter and SlopeEvery must not be negative")
	case o.SlopeWindow < 2:
		return o, fmt.Errorf("optimize: SlopeWindow is %d; a slope needs 2 values", o.SlopeWindow)
	case math.IsNaN(o.Tol) || math.IsNaN(o.StepTol) || math.IsNaN(o.SlopeTol):
		return o, errors.New("optimize: a tolerance is NaN")
	}
	var err error
	o.LineSearch, err = o.LineSearch.withDefaults()
	return o, err
}

// fullMatrix reports whether a search over n scores is BFGS.
func (o Options) fullMatrix(n int) bool {
	return o.Method == BFGS || o.Method == Auto && n <= maxAutoDense
}

func finite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// maxNorm returns the largest magnitude in v, or NaN if v holds one.
func maxNorm(v []float64) float64 {
	norm := 0.0
	for _, x := range v {
		norm = max(norm, math.Abs(x))
	}
	return norm
}
