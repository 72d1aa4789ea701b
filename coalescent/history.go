package coalescent

import (
	"errors"
	"fmt"
	"math"
	"sort"
)

// A History is the population size through time. A pair of lineages coalesces at
// the rate 1/size, so with time in years a size is individuals × years a generation.
type History struct {
	// Epochs are in order of their starts, and the first starts at 0. The last
	// has no end.
	Epochs []Epoch

	// Factors, if not empty, has a factor on the size for each interval between
	// coalescences, the most recent first. That is how a [Skyline] changes.
	Factors []float64
}

// An Epoch has the size Size·exp(−Growth·(t − Start)) at time t. Time runs
// backwards, so a population that grows has a positive Growth.
type Epoch struct{ Start, Size, Growth float64 }

// Validate reports whether h is a history for a tree of so many tips.
func (h *History) Validate(tips int) error {
	if len(h.Epochs) == 0 || h.Epochs[0].Start != 0 {
		return errors.New("coalescent: a history needs an epoch that starts at 0")
	}
	for i, e := range h.Epochs {
		if !(e.Start >= h.Epochs[max(i-1, 0)].Start && e.Start+math.Abs(e.Growth) <= math.MaxFloat64) {
			return fmt.Errorf("coalescent: epoch %d, with start %g and growth %g, is out of order or not finite", i, e.Start, e.Growth)
		}
		if err := checkPopulation(e.Size); err != nil {
			return err
		}
	}
	if len(h.Factors) != 0 && len(h.Factors) != tips-1 {
		return fmt.Errorf("coalescent: a history has %d factors for %d intervals", len(h.Factors), tips-1)
	}
	for _, f := range h.Factors {
		if err := checkPopulation(f); err != nil {
			return err
		}
	}
	return nil
}

// Size returns the size at the time t ≥ 0, which lies in the given interval.
func (h *History) Size(t float64, interval int) float64 {
	e := h.Epochs[h.epoch(t)]
	size := e.Size * math.Exp(-e.Growth*(t-e.Start))
	if len(h.Factors) > 0 {
		size *= h.Factors[interval]
	}
	return size
}

func (h *History) epoch(t float64) int {
	return sort.Search(len(h.Epochs), func(i int) bool { return h.Epochs[i].Start > t }) - 1
}

// after returns the time at which the integral of 1/size from t on, all in one
// interval, reaches amount. That is +Inf if the size rises too fast.
func (h *History) after(t, amount float64, interval int) float64 {
	for i := h.epoch(t); ; i++ {
		wait := amount * h.Size(t, interval)
		if growth := h.Epochs[i].Growth; growth != 0 {
			wait = math.Log1p(max(growth*wait, -1)) / growth
		}
		if i+1 == len(h.Epochs) || t+wait < h.Epochs[i+1].Start {
			return t + wait
		}
		end := h.Epochs[i+1].Start
		amount -= h.Epochs[i].Stretch(end-t) / h.Size(t, interval)
		t = end
	}
}

// Stretch returns the integral of exp(Growth·s) from 0 to length: the time that
// would give as many coalescences if the size stayed what it is at the beginning.
func (e Epoch) Stretch(length float64) float64 {
	if e.Growth == 0 {
		return length
	}
	return math.Expm1(e.Growth*length) / e.Growth
}

// Parameters implements [Prior]. A History is the prior that allows only itself.
func (h *History) Parameters() (sizes int, others []string) { return 0, nil }

// LogPrior implements [Prior].
func (h *History) LogPrior([]float64) float64 { return 0 }

// Fill implements [Prior].
func (h *History) Fill(dst *History, _ []float64) {
	dst.Epochs, dst.Factors = append(dst.Epochs, h.Epochs...), append(dst.Factors, h.Factors...)
}
