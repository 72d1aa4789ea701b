package geneflow

import (
	"fmt"

	"gonum.org/v1/gonum/mathext"
)

// Result is a fitted model.
type Result struct {
	Model         Model
	LogLikelihood float64
	Iterations    int // of all the searches together
	Converged     bool
	// Starts holds the log-likelihood reached from each starting point.
	Starts []float64

	Estimates  map[Quantity]Estimate // one for each of [Model.Quantities]
	Params     Params                // all the parameters of [Integrated]
	Times      []float64             // the times of flow of [Aphid], as fractions of τ1
	Topologies [4]int                // the number of loci with each [Topology]
	Sources    [3]Sources            // by true [Topology]; the nine shares sum to 1
	Test       FlowTest

	// Posteriors has a row for each locus, with the probability of each of
	// Scenarios given the locus and the estimates.
	Posteriors [][]float64
	Scenarios  []Scenario

	Warnings []string // whole sentences, for the user
}

// Estimate is the value of a [Quantity].
//
// Its interval holds the values whose profile log-likelihood is within 1.92 of
// the maximum. Under [Aphid], those of the conflicts are only their values at
// the ends of θ's interval, and are too narrow.
type Estimate struct {
	Value       float64
	Low, High   float64 // meaningless unless HasInterval
	HasInterval bool
	Held        bool
}

// Sources divides the share of the loci that have one topology by its cause.
type Sources struct {
	NoEvent float64 // A and B met in their common ancestor
	ILS     float64
	Flow    float64
}

// Scenario is a history that a locus may have had.
type Scenario struct {
	Name      string // such as "no_event", "ILS_((AC)B)" or "GF_C->B", donor first
	ILS, Flow bool
}

// Causes returns the posterior probabilities that the i'th locus underwent ILS
// and gene flow.
func (r *Result) Causes(i int) (ils, flow float64) {
	for j, s := range r.Scenarios {
		if s.ILS {
			ils += r.Posteriors[i][j]
		} else if s.Flow {
			flow += r.Posteriors[i][j]
		}
	}
	return ils, flow
}

// The scenarios without flow come first in both models.
func baseScenarios() []Scenario {
	s := []Scenario{{Name: "no_event"}}
	for t := range Unresolved {
		s = append(s, Scenario{Name: "ILS_" + t.String(), ILS: true})
	}
	return s
}

var flowNames = [...]string{"A<->B", "A->C", "C->A", "B->C", "C->B"}

// FlowTest weighs the evidence of flow between C and A or B. Flow between A and
// B causes no conflict, and is not tested.
type FlowTest struct {
	// LR is twice the gain in log-likelihood over a fit without flow with C.
	// There is none under [Aphid], where it rejects far too often, or if the
	// held quantities settle the question. It does not follow a χ² law.
	LR                float64
	NullLogLikelihood float64
	HasLR             bool
	// AsymmetryP is the p-value of the exact two-sided binomial test that the two
	// conflicting topologies are equally common, as ILS alone makes them. It
	// assumes no clock, but cannot see flow that is symmetric.
	AsymmetryP float64
}

// Verdict is the reading of a [FlowTest].
type Verdict string

// The verdicts.
const (
	NoEvidence   Verdict = "no evidence"
	Inconclusive Verdict = "inconclusive"
	Evidence     Verdict = "evidence"
)

const (
	rejectLR  = 5.99 // exceeded by under 5% of simulations without flow
	robustLR  = 20   // beyond what recombination within loci gave in simulations
	testLevel = 0.05
)

// Verdict is [Evidence] if LR is at least 20, or above 5.99 with asymmetry at
// the 5% level. One of those last two alone is [Inconclusive]. Without an LR,
// asymmetry decides.
func (t FlowTest) Verdict() Verdict {
	asymmetric, rejected := t.AsymmetryP < testLevel, t.HasLR && t.LR > rejectLR
	switch {
	case rejected && t.LR >= robustLR, asymmetric && (rejected || !t.HasLR):
		return Evidence
	case rejected || asymmetric:
		return Inconclusive
	}
	return NoEvidence
}

// String gives the verdict and its grounds in plain words.
func (t FlowTest) String() string {
	grounds := fmt.Sprintf("asymmetry test p = %.2g", t.AsymmetryP)
	if t.HasLR {
		grounds = fmt.Sprintf("likelihood ratio %.1f, %s", t.LR, grounds)
	} else {
		grounds += "; this fit has no valid likelihood-ratio test"
	}
	switch verdict := t.Verdict(); {
	case verdict == Evidence:
		return "There is evidence of gene flow with C (" + grounds + ")."
	case verdict == NoEvidence:
		return "There is no evidence of gene flow with C (" + grounds + ")."
	case t.LR > rejectLR:
		return "The test of gene flow with C is inconclusive (" + grounds + "): chance or recombination within loci can give a ratio under 20, and the asymmetry test does not support it."
	}
	return "The test of gene flow with C is inconclusive (" + grounds + "): the conflict is uneven, but the branch lengths do not point to flow."
}

func asymmetryP(ac, bc int) float64 {
	if ac == bc {
		return 1
	}
	return min(1, 2*mathext.RegIncBeta(float64(max(ac, bc)), float64(min(ac, bc)+1), 0.5))
}
