package geneflow

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/integrate/quad"
)

// Params are the parameters of the integrated model: the multispecies
// coalescent on ((A,B),C), in which a locus may take part in one flow.
//
// A flow brings two lineages into the donor's population at time Time·Tau1.
// There they coalesce at rate 2/(Size·Theta), unless the population ends first.
// Everywhere else the rate is 2/Theta. Time and Size trade against each other,
// and mean nothing without flow.
type Params struct {
	Tau1, Tau2 float64 // the splits, 0 < Tau1 < Tau2, in substitutions per site
	Theta      float64 // 4Nμ of both ancestors
	Shape      float64 // of the gamma distribution, with mean 1, of the loci's rates
	Time       float64 // of the pulse, as a fraction of Tau1
	Size       float64 // the donor's θ as a fraction of Theta; fitted in [0.05, 1]

	// The probabilities of each flow, donor first. They sum to at most 1.
	AB, AtoC, CtoA, BtoC, CtoB float64
}

// The parameters of the integrated model as a vector. Aphid's begin with the
// same three. With p_ab in the middle, the free flows are adjacent whichever
// are held.
const (
	iTau1 = iota
	iTau2
	iTheta
	iSpread // 1/Shape
	iTime
	iSize
	iAtoC
	iCtoA
	iAB
	iBtoC
	iCtoB
	numParams
)

func paramsOf(x []float64) Params {
	return Params{
		Tau1: x[iTau1], Tau2: x[iTau2], Theta: x[iTheta], Shape: 1 / x[iSpread], Time: x[iTime], Size: x[iSize],
		AB: x[iAB], AtoC: x[iAtoC], CtoA: x[iCtoA], BtoC: x[iBtoC], CtoB: x[iCtoB],
	}
}

// A block is a family of genealogies. Its first coalescence comes an
// exponential wait after start, and counts only if the wait ends within width.
// The second comes a wait of mean θ/2 after restart or, where three lineages
// share a population (width is +Inf), after the first.
type block struct {
	start, mean, width, restart dual
	factor                      [3]dual // the chance of entering it, by topology
}

func (b *block) threeLineages() bool { return math.IsInf(b.width.value, 1) }

// The blocks, in an order that gives each topology a run of them.
const (
	inAncestor  = iota // A and B meet between the splits
	betweenAB          // they meet after a flow
	threeAtTau2        // all three lineages reach the root population
	threeAtTau1        // C's lineage, having flowed, enters the ancestor of A and B
	intoC              // C's lineage meets the donor's
	outOfC             // the recipient's lineage meets C's
	numBlocks
)

// history is the integrated model at one vector of parameters.
type history struct {
	blocks [numBlocks]block
	// The chances that two lineages stay apart: between the splits, and from the
	// pulse until the first and the second split.
	ils, apart1, apart2 dual
	// The chances that A and B enter their ancestor as two lineages without C's,
	// and that a flow with C happens but leaves three lineages.
	separate, failed dual
	flowAC, flowBC   dual
}

func newHistory(x []float64) *history {
	p := func(i int) dual { return variable(x, i) }
	tau1, tau2, theta, ab := p(iTau1), p(iTau2), p(iTheta), p(iAB)
	pulse, half, sixth := p(iTime).times(tau1), theta.scaled(0.5), theta.scaled(1.0/6)
	donor, forever := half.times(p(iSize)), constant(math.Inf(1))
	h := &history{
		ils:    tau2.minus(tau1).survival(half),
		apart1: tau1.minus(pulse).survival(donor), apart2: tau2.minus(pulse).survival(donor),
		flowAC: p(iAtoC).plus(p(iCtoA)), flowBC: p(iBtoC).plus(p(iCtoB)),
	}
	none := constant(1).minus(h.flowAC).minus(h.flowBC).minus(ab)
	none.value = max(none.value, 0)
	h.separate = none.plus(ab.times(h.apart1))
	failedIn, failedOut := p(iAtoC).plus(p(iBtoC)).times(h.apart1), p(iCtoA).plus(p(iCtoB)).times(h.apart2)
	h.failed = failedIn.plus(failedOut)
	evenly := func(d dual) [3]dual { d = d.scaled(1.0 / 3); return [3]dual{d, d, d} }
	h.blocks = [numBlocks]block{
		inAncestor:  {tau1, half, tau2.minus(tau1), tau2, [3]dual{AB: h.separate}},
		betweenAB:   {pulse, donor, tau1.minus(pulse), tau2, [3]dual{AB: ab}},
		threeAtTau2: {start: tau2, mean: sixth, width: forever, factor: evenly(h.separate.times(h.ils).plus(failedOut))},
		threeAtTau1: {start: tau1, mean: sixth, width: forever, factor: evenly(failedIn)},
		intoC:       {pulse, donor, tau1.minus(pulse), tau1, [3]dual{AC: p(iAtoC), BC: p(iBtoC)}},
		outOfC:      {pulse, donor, tau2.minus(pulse), tau2, [3]dual{AC: p(iCtoA), BC: p(iCtoB)}},
	}
	return h
}

func (h *history) quantity(q Quantity, x []float64) dual {
	switch q {
	case PAC:
		return h.flowAC
	case PBC:
		return h.flowBC
	case ConflictILS:
		return h.separate.times(h.ils).scaled(2.0 / 3)
	case ConflictGF:
		return h.flowAC.plus(h.flowBC).minus(h.failed.scaled(1.0 / 3))
	case PAB:
		return variable(x, iAB)
	}
	return variable(x, speciesIndex[q])
}

func (h *history) sources(p Params) [3]Sources {
	ils, failed := h.separate.value*h.ils.value/3, h.failed.value/3
	met1, met2 := 1-h.apart1.value, 1-h.apart2.value
	return [3]Sources{
		AB: {NoEvent: h.separate.value - 3*ils, ILS: ils, Flow: p.AB*met1 + failed},
		AC: {ILS: ils, Flow: p.AtoC*met1 + p.CtoA*met2 + failed},
		BC: {ILS: ils, Flow: p.BtoC*met1 + p.CtoB*met2 + failed},
	}
}

// rule is a Gauss–Legendre rule on (0, 1).
type rule struct{ x, weight []float64 }

func newRule(n int) rule {
	r := rule{make([]float64, n), make([]float64, n)}
	quad.Legendre{}.FixedLocations(r.x, r.weight, 0, 1)
	return r
}

// wait returns the i'th node y and weight ω for an exponential wait of the
// given mean μ. The substitution y = −3μ·ln(1 − c·x) spreads the nodes three
// times as far as the prior, to where a locus's data may pull them. The weights
// sum to the chance 1 − (1 − c)³ that the wait ends in time.
func (r rule) wait(i int, mean, c float64) (y, logWeight float64) {
	log := math.Log1p(-c * r.x[i])
	return -3 * mean * log, math.Log(3*c*r.weight[i]) + 2*log
}

// reach returns the c of rule.wait that stops the first wait at the width.
func (b *block) reach() float64 { return -math.Expm1(-b.width.value / (3 * b.mean.value)) }

// baseNodes is the number of nodes for the first wait. The second gets twice as
// many, since its range is not bounded.
const baseNodes = 6

// integrated is the likelihood of the integrated model, by quadrature over the
// two waits of each block.
type integrated struct {
	*mixture
	first, second rule
	perBlock      int
	blocks        int       // how many are in use
	waits, logs   []float64 // the second wait's nodes, at mean 1, and their log weights
}

// newIntegrated leaves out the blocks of flow with C unless withC is set.
func newIntegrated(d *dataset, nodes int, withC bool) *integrated {
	m := &integrated{first: newRule(nodes), second: newRule(2 * nodes), perBlock: 2 * nodes * nodes, blocks: threeAtTau1}
	if withC {
		m.blocks = numBlocks
	}
	concordant := span{0, min(intoC, m.blocks) * m.perBlock}
	discordant := span{threeAtTau2 * m.perBlock, m.blocks * m.perBlock}
	m.mixture = newMixture(d, discordant.hi, [3]span{concordant, discordant, discordant})
	for j := range m.second.x {
		y, logWeight := m.second.wait(j, 1, 1)
		m.waits, m.logs = append(m.waits, y), append(m.logs, logWeight)
	}
	return m
}

// row returns the part of topology t's values that belongs to the i'th first
// wait of block b, or nil if the block cannot give that topology.
func (m *integrated) row(values *[3][]float64, t, b, i int) []float64 {
	at := b*m.perBlock + i*len(m.waits)
	if s := m.spans[t]; s.lo <= at && at < s.hi {
		return values[t][at-s.lo:][:len(m.waits)]
	}
	return nil
}

func (m *integrated) logLikelihood(grad, x []float64) float64 {
	h := newHistory(x)
	m.shape = 1 / x[iSpread]
	for b := range m.blocks {
		m.place(b, &h.blocks[b], x[iTheta]/2)
	}
	logLikelihood := m.evaluate()
	clear(grad)
	grad[iSpread] = -m.dShape * m.shape * m.shape
	for b := range m.blocks {
		m.chain(grad, b, &h.blocks[b])
	}
	return logLikelihood
}

// place sets the nodes and weights of the b'th block.
func (m *integrated) place(b int, blk *block, secondMean float64) {
	node, c := b*m.perBlock, blk.reach()
	for i := range m.first.x {
		y, logWeight := m.first.wait(i, blk.mean.value, c)
		u, restart := blk.start.value+y, blk.restart.value
		if blk.threeLineages() {
			restart = u
		}
		for _, wait := range m.waits {
			m.u[node], m.v[node] = u, restart+secondMean*wait
			node++
		}
		for t := range blk.factor {
			if row := m.row(&m.logWeight, t, b, i); row != nil {
				copy(row, m.logs)
				floats.AddConst(logWeight+math.Log(blk.factor[t].value), row)
			}
		}
	}
}

// chain adds to grad what reaches the parameters through the b'th block.
func (m *integrated) chain(grad []float64, b int, blk *block) {
	mean, c := blk.mean.value, blk.reach()
	var dStart, dMean, dRestart, dc float64
	var masses [3]float64
	for i, x := range m.first.x {
		at := b*m.perBlock + i*len(m.waits)
		dvs := m.dv[at:][:len(m.waits)]
		du, dv := floats.Sum(m.du[at:][:len(m.waits)]), floats.Sum(dvs)
		grad[iTheta] += floats.Dot(dvs, m.waits) / 2
		if blk.threeLineages() {
			du += dv
		} else {
			dRestart += dv
		}
		mass := 0.0
		for t := range masses {
			sum := floats.Sum(m.row(&m.mass, t, b, i))
			masses[t] += sum
			mass += sum
		}
		dStart += du
		dMean -= 3 * du * math.Log1p(-c*x)
		dc += (3*mean*du-2*mass)*x/(1-c*x) + mass/c
	}
	if !blk.threeLineages() {
		dWidth := dc * (1 - c) / (3 * mean)
		dMean -= dWidth * blk.width.value / mean
		blk.width.addTo(grad, dWidth)
		blk.restart.addTo(grad, dRestart)
	}
	blk.start.addTo(grad, dStart)
	blk.mean.addTo(grad, dMean)
	for t, mass := range masses {
		// A factor of exactly 0 is held, or sits where its score has no slope.
		if mass > 0 {
			blk.factor[t].addTo(grad, mass/blk.factor[t].value)
		}
	}
}

// describe fills in the estimates and posteriors at x.
func (m *integrated) describe(res *Result, x []float64) {
	h, p := newHistory(x), paramsOf(x)
	res.LogLikelihood = m.logLikelihood(make([]float64, numParams), x)
	res.Params, res.Sources, res.Scenarios = p, h.sources(p), baseScenarios()
	for _, q := range Integrated.Quantities() {
		res.Estimates[q] = Estimate{Value: h.quantity(q, x).value}
	}
	for _, name := range flowNames {
		res.Scenarios = append(res.Scenarios, Scenario{Name: "GF_" + name, Flow: true})
	}

	// A block's posterior is divided among the scenarios as its factor is.
	const noEvent, ils, ab, aToC, cToA, bToC, cToB, scenarios = 0, 1, 4, 5, 6, 7, 8, 9
	q, apart1, apart2 := h.ils.value, h.apart1.value, h.apart2.value
	none := max(h.separate.value-p.AB*apart1, 0)
	var parts [3][numBlocks][scenarios]float64
	for t := range parts {
		parts[t] = [numBlocks][scenarios]float64{
			inAncestor:  {noEvent: none, ab: p.AB * apart1},
			betweenAB:   {ab: 1},
			threeAtTau2: {ab: p.AB * apart1 * q, cToA: p.CtoA * apart2, cToB: p.CtoB * apart2},
			threeAtTau1: {aToC: p.AtoC, bToC: p.BtoC},
		}
		parts[t][threeAtTau2][ils+t] = none * q
	}
	parts[AC][intoC][aToC], parts[AC][outOfC][cToA], parts[BC][intoC][bToC], parts[BC][outOfC][cToB] = 1, 1, 1, 1
	res.Posteriors = m.posteriors(scenarios, func(row []float64, t Topology, z []float64) {
		for b := m.spans[t].lo / m.perBlock; len(z) > 0; b, z = b+1, z[m.perBlock:] {
			if mass, part := floats.Sum(z[:m.perBlock]), parts[t][b][:]; mass > 0 {
				floats.AddScaled(row, mass/floats.Sum(part), part)
			}
		}
	})
}
