package coalescent

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// A Prior is a family of histories with a density on its parameters x. [Skyline],
// which with one group is a constant size, [Skygrid] and [ExponentialGrowth] are
// priors, and package mcmc samples under any other. The methods must be safe for
// several goroutines at once.
//
// The parameters are real numbers without bounds. Log sizes come first, and x[0]
// is the log of the size at time 0. A sampler starts with all sizes equal and the
// other parameters at 0, and takes steps of up to a few units.
type Prior interface {
	// Parameters returns the number of log sizes, and the names of the others.
	Parameters() (sizes int, others []string)

	// LogPrior returns the log density of the other parameters given x[0], up to a
	// constant; −Inf rules x out. The prior of x[0] is the sampler's to add.
	LogPrior(x []float64) float64

	// Fill appends the history of x to the empty slices of h.
	Fill(h *History, x []float64)
}

// NewHistory returns the history that a prior gives to its parameters, with the
// sizes as such and not as logs. It panics if there are too few.
func NewHistory(prior Prior, sizes, others []float64) *History {
	x := slices.Concat(sizes, others)
	for i, size := range sizes {
		x[i] = math.Log(size)
	}
	h := new(History)
	prior.Fill(h, x)
	return h
}

// ExponentialGrowth is the prior of the size N·exp(−g·t) at time t before the
// present. Its parameters are log N and asinh(gN), which has no unit and is Normal
// with mean 0, so g may have either sign.
type ExponentialGrowth struct {
	SD float64 // of asinh(gN); 0 means 5, under which |gN| < 9,000 with probability 0.95
}

// Parameters implements [Prior].
func (ExponentialGrowth) Parameters() (sizes int, others []string) {
	return 1, []string{"asinhGrowth"}
}

// LogPrior implements [Prior].
func (e ExponentialGrowth) LogPrior(x []float64) float64 {
	z := x[1] / cmp.Or(e.SD, 5)
	return -z * z / 2
}

// Fill implements [Prior].
func (ExponentialGrowth) Fill(h *History, x []float64) {
	size := math.Exp(x[0])
	h.Epochs = append(h.Epochs, Epoch{Size: size, Growth: math.Sinh(x[1]) / size})
}

// A Skygrid is the prior of Gill et al. (2013): the size is constant in each cell
// of a fixed grid of times, and from one cell to the next its log takes a Normal
// step of precision τ. The parameters are the log size of each cell and then,
// unless it is fixed, log τ.
type Skygrid struct {
	// Points divide the cells, and rise from above 0. The last cell has no end.
	Points []float64

	// Shape and Rate are those of the Gamma prior on τ.
	Shape, Rate float64

	// Precision, if not 0, fixes τ.
	Precision float64
}

// MaxCells is the most cells that a [Skygrid] may have.
const MaxCells = 1000

// DefaultCells returns a cell for every four tips, but from 5 to 50. In a finer
// grid a single cell can swallow a cluster of identical sequences, which gives
// the posterior a second, wildly uneven mode.
func DefaultCells(tips int) int { return min(max(tips/4, 5), 50) }

// NewSkygrid returns equal cells up to cutoff, and a last one beyond. The prior of
// τ is Gamma(0.5, rate 0.005), under which a step is Cauchy with scale 0.1.
func NewSkygrid(cells int, cutoff float64) (*Skygrid, error) {
	if cells < 2 || cells > MaxCells {
		return nil, fmt.Errorf("coalescent: a Skygrid has 2 to %d cells, not %d", MaxCells, cells)
	}
	s := &Skygrid{Points: make([]float64, cells-1), Shape: 0.5, Rate: 0.005}
	for i := range s.Points {
		s.Points[i] = cutoff * float64(i+1) / float64(cells-1)
	}
	return s, s.Validate()
}

// Validate reports whether the points rise and the prior of τ is proper.
func (s *Skygrid) Validate() error {
	if len(s.Points) == 0 || len(s.Points) >= MaxCells {
		return fmt.Errorf("coalescent: a Skygrid has 2 to %d cells, not %d", MaxCells, len(s.Points)+1)
	}
	last := 0.0
	for _, t := range s.Points {
		if !(t > last && t <= math.MaxFloat64) {
			return fmt.Errorf("coalescent: the points of a Skygrid must rise, but %g follows %g", t, last)
		}
		last = t
	}
	if proper := s.Precision > 0 || s.Precision == 0 && s.Shape > 0 && s.Rate > 0; !proper || math.IsInf(s.Precision+s.Shape+s.Rate, 0) {
		return fmt.Errorf("coalescent: a Skygrid needs a positive precision, or shape and rate, not %g, %g and %g", s.Precision, s.Shape, s.Rate)
	}
	return nil
}

// Parameters implements [Prior].
func (s *Skygrid) Parameters() (sizes int, others []string) {
	if s.Precision == 0 {
		others = []string{"logPrecision"}
	}
	return len(s.Points) + 1, others
}

// Tau returns the precision under the parameters x.
func (s *Skygrid) Tau(x []float64) float64 {
	if s.Precision > 0 {
		return s.Precision
	}
	return math.Exp(x[len(s.Points)+1])
}

// LogPrior implements [Prior]. With D cells of log sizes γ it is
//
//	(Shape + (D−1)/2) log τ − τ (Rate + ½ Σ (γ_d − γ_{d−1})²)
//
// and with a fixed precision only the term of the sum.
func (s *Skygrid) LogPrior(x []float64) float64 {
	steps, squares := len(s.Points), 0.0
	for d := range steps {
		step := x[d+1] - x[d]
		squares += step * step
	}
	if s.Precision > 0 {
		return -s.Precision * squares / 2
	}
	return (s.Shape+float64(steps)/2)*x[steps+1] - s.Tau(x)*(s.Rate+squares/2)
}

// Fill implements [Prior].
func (s *Skygrid) Fill(h *History, x []float64) {
	h.Epochs = append(h.Epochs, Epoch{Size: math.Exp(x[0])})
	for d, start := range s.Points {
		h.Epochs = append(h.Epochs, Epoch{Start: start, Size: math.Exp(x[d+1])})
	}
}
