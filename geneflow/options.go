package geneflow

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
)

// Model chooses between the two likelihoods; see the package comment.
type Model int

// The models.
const (
	Integrated Model = iota
	Aphid
)

// String returns "integrated" or "aphid".
func (m Model) String() string {
	if m == Aphid {
		return "aphid"
	}
	return "integrated"
}

// Quantity names something that a fit estimates.
type Quantity string

// Times and θ are in substitutions per site; the rest are shares of the loci.
const (
	Tau1  Quantity = "tau1"  // the split of A from B
	Tau2  Quantity = "tau2"  // the split of their ancestor from C
	Theta Quantity = "theta" // 4Nμ of both ancestral populations
	PAB   Quantity = "p_ab"  // flow between A and B
	PAC   Quantity = "p_ac"  // flow between A and C, either way
	PBC   Quantity = "p_bc"  // flow between B and C, either way
	POld  Quantity = "p_old" // of all flow, that at the first of [Options.Times]; [Aphid] only

	ConflictILS Quantity = "conflict_ils" // conflict with the species tree through ILS
	ConflictGF  Quantity = "conflict_gf"  // conflict with it through gene flow
)

// Quantities lists what the model estimates, in the order of a report.
func (m Model) Quantities() []Quantity {
	return append(m.holdable(), ConflictILS, ConflictGF)
}

func (m Model) holdable() []Quantity {
	if m == Aphid {
		return []Quantity{Tau1, Tau2, Theta, PAB, PAC, PBC, POld}
	}
	return []Quantity{Tau1, Tau2, Theta, PAB, PAC, PBC}
}

func (q Quantity) isShare() bool { return q != Tau1 && q != Tau2 && q != Theta }

// Options tunes [Fit]. The zero value fits the integrated model.
type Options struct {
	Model Model
	// Intervals asks for 95% profile-likelihood intervals. Under [Integrated],
	// [PAB] gets one regardless, since it is often poorly determined.
	Intervals bool
	// Hold fixes quantities other than the two conflicts.
	Hold map[Quantity]float64

	// MaxTime bounds the time of [Integrated]'s pulse, as a fraction of τ1 below
	// 1; 0 means 0.5. Flow much nearer the split looks like tree error.
	MaxTime float64

	// Times are [Aphid]'s times of flow, as fractions of τ1 in (0, 1]; nil means
	// 1 and 0.5. There may be at most 100.
	Times []float64
	// FitTimes estimates them too, starting from Times, which must descend.
	FitTimes bool
	// MaxFlow bounds [Aphid]'s p_ab + p_ac + p_bc; 0 means 0.666. With more room,
	// a spurious optimum without any ILS often wins.
	MaxFlow float64

	MaxIter  int        // for each search; 0 means 1000
	Tol      float64    // on the gradient of lnL by the scores; 0 means 0.002, and 2e-7 a locus is the least
	Threads  int        // 0 means all cores
	Progress func(Step) // called after each iteration; nil is silent
}

// Step describes one iteration of one of the searches of a fit.
type Step struct {
	Stage         string // such as "fit" or "interval of theta"
	Iteration     int    // counted over all the searches
	LogLikelihood float64
}

const maxTimes = 100

func (o Options) withDefaults() (Options, error) {
	o.MaxTime, o.MaxFlow, o.Tol = cmp.Or(o.MaxTime, 0.5), cmp.Or(o.MaxFlow, 0.666), cmp.Or(o.Tol, 2e-3)
	if len(o.Times) == 0 {
		o.Times = []float64{1, 0.5}
	}
	fraction := func(x float64) bool { return 0 < x && x <= 1 }
	switch {
	case o.Model != Integrated && o.Model != Aphid:
		return o, fmt.Errorf("unknown model %d", int(o.Model))
	case o.MaxIter < 0 || o.Tol < 0 || math.IsNaN(o.Tol):
		return o, errors.New("MaxIter and Tol must not be negative")
	case !fraction(o.MaxTime) || o.MaxTime == 1:
		return o, fmt.Errorf("the bound on the time of the pulse is %g, not between 0 and 1", o.MaxTime)
	case !fraction(o.MaxFlow):
		return o, fmt.Errorf("the bound on p_ab + p_ac + p_bc is %g, not in (0, 1]", o.MaxFlow)
	case len(o.Times) > maxTimes:
		return o, fmt.Errorf("there are %d times of flow; the limit is %d", len(o.Times), maxTimes)
	}
	for k, g := range o.Times {
		if !fraction(g) {
			return o, fmt.Errorf("a time of flow is %g, not a fraction of tau1 in (0, 1]", g)
		}
		if slices.Contains(o.Times[:k], g) {
			return o, fmt.Errorf("the time of flow %g is given twice", g)
		}
		if o.FitTimes && k > 0 && g > o.Times[k-1] {
			return o, fmt.Errorf("times of flow that are fitted must start in descending order, not %v", o.Times)
		}
	}
	return o, o.checkHold()
}

func (o Options) checkHold() error {
	for _, q := range slices.Sorted(maps.Keys(o.Hold)) {
		v := o.Hold[q]
		share, positive := 0 <= v && v <= 1, minTime <= v && v <= maxTime
		switch {
		case !slices.Contains(o.Model.holdable(), q):
			return fmt.Errorf("%s cannot be held in the %v model", q, o.Model)
		case q.isShare() && !share:
			return fmt.Errorf("%s is held at %g, which is no probability", q, v)
		case !q.isShare() && !positive:
			return fmt.Errorf("%s is held at %g, outside the range from %g to %g", q, v, minTime, maxTime)
		case q == POld && len(o.Times) == 1 && v != 1:
			return fmt.Errorf("%s is held at %g, but with one time of flow it is 1", q, v)
		}
	}
	if tau2, held := o.Hold[Tau2]; held && tau2 <= o.Hold[Tau1] {
		return fmt.Errorf("tau2 is held at %g, which is not above tau1, %g", tau2, o.Hold[Tau1])
	}
	if o.flowRoom() < -1e-12 {
		return fmt.Errorf("the held probabilities of flow sum to %.6g, past their bound of %g", o.flowBound()-o.flowRoom(), o.flowBound())
	}
	return nil
}

// Held times lie in this range, which no data with whole counts can leave.
const minTime, maxTime = 1e-15, 1e9

func (o Options) flowBound() float64 {
	if o.Model == Aphid {
		return o.MaxFlow
	}
	return 1
}

// flowRoom is what the held probabilities of flow leave for the free ones.
func (o Options) flowRoom() float64 { return o.flowBound() - o.Hold[PAB] - o.Hold[PAC] - o.Hold[PBC] }

// completeHold also holds what the held quantities leave no freedom.
func (o Options) completeHold() map[Quantity]float64 {
	hold := map[Quantity]float64{}
	if o.flowRoom() < 1e-12 {
		hold[PAB], hold[PAC], hold[PBC] = 0, 0, 0
	}
	if o.Model == Aphid && len(o.Times) == 1 {
		hold[POld] = 1
	}
	maps.Copy(hold, o.Hold)
	return hold
}
