package geneflow

import (
	"fmt"
	"math"

	"github.com/ramus-phylo/ramus/internal/mixsum"
)

// Aphid's parameters after τ1, τ2 and θ. They end with one lag for each time of
// flow g, namely 1 − g, which puts descending times in ascending order.
const (
	iPAB = iTheta + 1 + iota
	iPAC
	iPBC
	iPOld
	iLags
)

// linear is a combination of τ1, τ2 and θ.
type linear [3]float64

func (c linear) at(x []float64) float64 { return c[0]*x[iTau1] + c[1]*x[iTau2] + c[2]*x[iTheta] }

// aphidScenario is one of aphid's genealogies, which has the coalescence times
// that its history leads one to expect.
type aphidScenario struct {
	topology Topology
	u, v     linear  // after a flow, u is the time of that instead
	flow     int     // the index of the flow's probability, or 0
	share    float64 // of that probability
	time     int     // which of the times of flow
	node     int
}

// aphid is the likelihood of Galtier (2024).
type aphid struct {
	*mixture
	scenarios []aphidScenario // no event first
	times     int
}

func newAphid(d *dataset, times int) *aphid {
	afterTau1, afterTau2 := linear{1, 0, 0.5}, linear{0, 1, 0.5}
	m := &aphid{times: times, scenarios: []aphidScenario{{topology: AB, u: afterTau1, v: afterTau2}}}
	for t := range Unresolved {
		m.scenarios = append(m.scenarios, aphidScenario{topology: t, u: linear{0, 1, 1.0 / 6}, v: linear{0, 1, 2.0 / 3}})
	}
	for k := range times {
		m.scenarios = append(m.scenarios, // in the order of flowNames
			aphidScenario{topology: AB, v: afterTau2, flow: iPAB, share: 1, time: k},
			aphidScenario{topology: AC, v: afterTau1, flow: iPAC, share: 0.5, time: k},
			aphidScenario{topology: AC, v: afterTau2, flow: iPAC, share: 0.5, time: k},
			aphidScenario{topology: BC, v: afterTau1, flow: iPBC, share: 0.5, time: k},
			aphidScenario{topology: BC, v: afterTau2, flow: iPBC, share: 0.5, time: k},
		)
	}
	var spans [3]span
	nodes := 0
	for t := range Unresolved {
		spans[t].lo = nodes
		for i := range m.scenarios {
			if m.scenarios[i].topology == t {
				m.scenarios[i].node = nodes
				nodes++
			}
		}
		nodes += -nodes & (mixsum.Lanes - 1)
		spans[t].hi = nodes
	}
	// The nodes that only fill a vector keep these values.
	m.mixture = newMixture(d, nodes, spans)
	for t, s := range spans {
		for i := s.lo; i < s.hi; i++ {
			m.u[i], m.v[i], m.logWeight[t][i-s.lo] = 1, 2, math.Inf(-1)
		}
	}
	return m
}

// of returns scenario s's element of values that are kept by topology.
func (m *aphid) of(values *[3][]float64, s *aphidScenario) *float64 {
	return &values[s.topology][s.node-m.spans[s.topology].lo]
}

// timeWeight returns the share of the flow that happens at the k'th time, and
// its derivative by p_old.
func (m *aphid) timeWeight(x []float64, k int) (weight, derivative float64) {
	if k == 0 {
		return x[iPOld], 1
	}
	others := float64(m.times - 1)
	return (1 - x[iPOld]) / others, -1 / others
}

func (m *aphid) logLikelihood(grad, x []float64) float64 {
	none := max(1-x[iPAB]-x[iPAC]-x[iPBC], 0)
	z := 2 * (x[iTau2] - x[iTau1]) / x[iTheta] // ILS has the chance exp(−z)
	for i := range m.scenarios {
		s := &m.scenarios[i]
		m.u[s.node], m.v[s.node] = s.u.at(x), s.v.at(x)
		switch logPrior := m.of(&m.logWeight, s); {
		case i == 0:
			*logPrior = math.Log(-none * math.Expm1(-z))
		case s.flow == 0:
			*logPrior = math.Log(none/3) - z
		default:
			weight, _ := m.timeWeight(x, s.time)
			*logPrior = math.Log(x[s.flow] * s.share * weight)
			m.u[s.node] = (1 - x[iLags+s.time]) * x[iTau1]
		}
	}
	logLikelihood := m.evaluate()

	clear(grad)
	var dz, dNone float64
	for i := range m.scenarios {
		s := &m.scenarios[i]
		mass, du, dv := *m.of(&m.mass, s), m.du[s.node], m.dv[s.node]
		if mass == 0 {
			continue // and its prior may be 0
		}
		for j := range s.u {
			grad[j] += du*s.u[j] + dv*s.v[j]
		}
		switch {
		case i == 0:
			dz, dNone = dz+mass/math.Expm1(z), dNone+mass/none
		case s.flow == 0:
			dz, dNone = dz-mass, dNone+mass/none
		default:
			weight, derivative := m.timeWeight(x, s.time)
			grad[s.flow] += mass / x[s.flow]
			grad[iPOld] += mass * derivative / weight
			grad[iTau1] += du * (1 - x[iLags+s.time])
			grad[iLags+s.time] -= du * x[iTau1]
		}
	}
	grad[iTau1] -= dz * 2 / x[iTheta]
	grad[iTau2] += dz * 2 / x[iTheta]
	grad[iTheta] -= dz * z / x[iTheta]
	for i := iPAB; i <= iPBC; i++ {
		grad[i] -= dNone
	}
	return logLikelihood
}

// sources returns lnL at x and the mean posteriors there.
func (m *aphid) sources(x []float64) (logLikelihood float64, sources [3]Sources) {
	logLikelihood = m.logLikelihood(make([]float64, len(x)), x)
	for i := range m.scenarios {
		s := &m.scenarios[i]
		switch share := *m.of(&m.mass, s) / float64(len(m.observations)); {
		case i == 0:
			sources[AB].NoEvent = share
		case s.flow == 0:
			sources[s.topology].ILS = share
		default:
			sources[s.topology].Flow += share
		}
	}
	return logLikelihood, sources
}

func conflicts(s [3]Sources) (ils, flow float64) {
	return s[AC].ILS + s[BC].ILS, s[AC].Flow + s[BC].Flow
}

// describe fills in the estimates and posteriors at x.
func (m *aphid) describe(res *Result, x []float64) {
	res.LogLikelihood, res.Sources = m.sources(x)
	for i, q := range Aphid.holdable() {
		res.Estimates[q] = Estimate{Value: x[i]}
	}
	ils, flow := conflicts(res.Sources)
	res.Estimates[ConflictILS], res.Estimates[ConflictGF] = Estimate{Value: ils}, Estimate{Value: flow}
	res.Scenarios = baseScenarios()
	for _, lag := range x[iLags:] {
		res.Times = append(res.Times, 1-lag)
		prefix := "GF_"
		if m.times > 1 {
			prefix = fmt.Sprintf("GF_%.3f_", 1-lag)
		}
		for _, name := range flowNames {
			res.Scenarios = append(res.Scenarios, Scenario{Name: prefix + name, Flow: true})
		}
	}
	res.Posteriors = m.posteriors(len(m.scenarios), func(row []float64, t Topology, z []float64) {
		for i := range m.scenarios {
			if s := &m.scenarios[i]; s.topology == t {
				row[i] = z[s.node-m.spans[t].lo]
			}
		}
	})
}
