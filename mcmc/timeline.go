package mcmc

import (
	"math"
	"slices"
	"sort"

	"github.com/ramus-phylo/ramus/coalescent"
)

// A timeline is the coalescent density of the sorted times under any history of
// population size and any ages of the tips. It keeps a few integrals for each
// interval, from which the cost of a move follows without a walk over the tips
// or epochs that it passes. A cost is minus the change in log density.
type timeline struct {
	ages []float64 // of the tips, sorted and followed by +Inf

	history    coalescent.History
	epochs     []epoch
	weights    []float64 // by interval, the inverse of its factor
	logFactors float64   // their sum

	spans []span // by interval, and one more that starts at the root
	trial []span // a proposal for those from lo up to but not including hi
	lo    int
	hi    int
}

type epoch struct {
	coalescent.Epoch
	end, logSize float64
}

// A point is a time with what has happened up to it.
type point struct {
	time    float64
	hazard  float64 // 1/size, without the interval's factor
	arrived int32   // tips
	epoch   int32
}

// A span is a stretch of time with the integrals over it of the hazard times 1,
// k and C(k,2), where k lineages are left at each moment.
type span struct {
	start                point
	one, lineages, pairs float64
}

// gained returns s with one more lineage, and lost with one fewer.
func (s *span) gained() span {
	return span{s.start, s.one, s.lineages + s.one, s.pairs + s.lineages}
}

func (s *span) lost() span {
	return span{s.start, s.one, s.lineages - s.one, s.pairs - s.lineages + s.one}
}

func (s *span) joined(next *span) span {
	return span{s.start, s.one + next.one, s.lineages + next.lineages, s.pairs + next.pairs}
}

func newTimeline(ages []float64) *timeline {
	tips := len(ages) - 1
	return &timeline{ages: ages, weights: make([]float64, tips-1), spans: make([]span, tips), trial: make([]span, tips)}
}

// load takes the history of the parameters x. The spans are stale until build.
func (l *timeline) load(prior coalescent.Prior, x []float64) error {
	h := &l.history
	h.Epochs, h.Factors = h.Epochs[:0], h.Factors[:0]
	prior.Fill(h, x)
	if err := h.Validate(len(l.spans)); err != nil {
		return err
	}
	l.epochs = l.epochs[:0]
	for i, e := range h.Epochs {
		l.epochs = append(l.epochs, epoch{e, math.Inf(1), math.Log(e.Size)})
		if i > 0 {
			l.epochs[i-1].end = e.Start
		}
	}
	l.logFactors = 0
	factor, weight, logFactor := 1.0, 1.0, 0.0
	for j := range l.weights {
		if j < len(h.Factors) && h.Factors[j] != factor {
			factor = h.Factors[j]
			weight, logFactor = 1/factor, math.Log(factor)
		}
		l.weights[j] = weight
		l.logFactors += logFactor
	}
	return nil
}

// at returns the point of any time.
func (l *timeline) at(time float64) point {
	i := sort.Search(len(l.epochs), func(i int) bool { return l.epochs[i].end > time })
	p := point{time: time, epoch: int32(i), arrived: int32(sort.Search(len(l.ages), func(i int) bool { return l.ages[i] > time }))}
	p.hazard = math.Exp(l.logHazard(&p))
	return p
}

func (l *timeline) logHazard(p *point) float64 {
	e := &l.epochs[p.epoch]
	return e.Growth*(p.time-e.Start) - e.logSize
}

// measure returns the span from p to a finite time, after j coalescences, and
// the point at its end.
func (l *timeline) measure(p point, to float64, j int) (span, point) {
	s := span{start: p}
	for {
		e, age := &l.epochs[p.epoch], l.ages[p.arrived]
		end := to
		if age < end {
			end = age
		}
		if e.end < end {
			end = e.end
		}
		amount, k := p.hazard*e.Stretch(end-p.time), float64(int(p.arrived)-j)
		s.one += amount
		s.lineages += k * amount
		s.pairs += 0.5 * k * (k - 1) * amount
		p.time, p.hazard = end, p.hazard+e.Growth*amount
		switch {
		case age <= end:
			p.arrived++
		case e.end <= end:
			p.epoch++
			p.hazard = 1 / l.epochs[p.epoch].Size
		default:
			return s, p
		}
	}
}

// build measures every interval.
func (l *timeline) build(times []float64) {
	p := l.at(0)
	for j, t := range times {
		l.spans[j], p = l.measure(p, t, j)
	}
	l.spans[len(times)].start = p
}

// An energy is minus the log density, in two parts: the integral of the rate of
// coalescence, and the sum of the log sizes at the coalescences.
type energy struct{ exposure, logSizes float64 }

func (e energy) total() float64 { return e.exposure + e.logSizes }

// shifted returns the energy after a shift of the log size at all times.
func (e energy) shifted(by, coalescences float64) energy {
	return energy{e.exposure * math.Exp(-by), e.logSizes + coalescences*by}
}

func (l *timeline) energy() energy {
	e := energy{logSizes: l.logFactors}
	for j, w := range l.weights {
		e.exposure += w * l.spans[j].pairs
		e.logSizes -= l.logHazard(&l.spans[j+1].start)
	}
	return e
}

// tryMove proposes another time for the coalescence of rank j, below the root's.
// It returns the cost and the new rank.
func (l *timeline) tryMove(j int, to float64) (cost float64, rank int) {
	spans, trial := l.spans, l.trial
	var at point
	if rank = j; to > spans[j+1].start.time {
		for ; spans[rank+2].start.time < to; rank++ {
			trial[rank] = spans[rank+1].gained()
		}
		trial[rank], at = l.measure(spans[rank+1].start, to, rank)
		trial[rank+1], _ = l.measure(at, spans[rank+2].start.time, rank+1)
		trial[j] = spans[j].joined(&trial[j])
	} else {
		for ; spans[rank].start.time > to; rank-- {
			trial[rank+1] = spans[rank].lost()
		}
		trial[rank], at = l.measure(spans[rank].start, to, rank)
		trial[rank+1], _ = l.measure(at, spans[rank+1].start.time, rank+1)
		trial[j+1] = trial[j+1].joined(&spans[j+1])
	}
	l.lo, l.hi = min(j, rank), max(j, rank)+2
	trial[l.hi].start = spans[l.hi].start
	return l.trialExposure() + l.logHazard(&spans[j+1].start) - l.logHazard(&at), rank
}

// tryTimes proposes sorted times for the ranks from lo on, and returns the cost.
// The last of them must be the root's, or else stay as it is.
func (l *timeline) tryTimes(lo int, times []float64) (cost float64) {
	l.lo, l.hi = lo, lo+len(times)
	p := l.spans[lo].start
	for j := lo; j < l.hi; j++ {
		l.trial[j], p = l.measure(p, times[j-lo], j)
		cost += l.logHazard(&l.spans[j+1].start) - l.logHazard(&p)
	}
	l.trial[l.hi].start = p
	return cost + l.trialExposure()
}

func (l *timeline) trialExposure() (change float64) {
	for j := l.lo; j < l.hi; j++ {
		change += l.weights[j] * (l.trial[j].pairs - l.spans[j].pairs)
	}
	return change
}

// commit adopts the last proposal.
func (l *timeline) commit() {
	copy(l.spans[l.lo:l.hi], l.trial[l.lo:l.hi])
	l.spans[l.hi].start = l.trial[l.hi].start
}

// tipCost returns the cost of another age for a tip. It does not use the spans.
func (l *timeline) tipCost(times []float64, from, to float64) float64 {
	p, end := l.at(min(from, to)), max(from, to)
	var one, lineages float64
	for j := sort.SearchFloat64s(times, p.time); p.time < end; j++ {
		var s span
		s, p = l.measure(p, min(end, times[j]), j)
		one, lineages = one+l.weights[j]*s.one, lineages+l.weights[j]*s.lineages
	}
	if to < from {
		return lineages
	}
	return one - lineages // the tip is among those lineages
}

// moveTip changes one of the sorted ages. The spans are stale until build.
func (l *timeline) moveTip(from, to float64) {
	i, _ := slices.BinarySearch(l.ages, from)
	j, _ := slices.BinarySearch(l.ages, to)
	if j > i {
		j--
		copy(l.ages[i:j], l.ages[i+1:])
	} else {
		copy(l.ages[j+1:], l.ages[j:i])
	}
	l.ages[j] = to
}

// tally gives each epoch its coalescences and its integral of C(k,2), if the size
// is constant within each and there are no factors.
func (l *timeline) tally(events, exposure []float64) {
	clear(events)
	clear(exposure)
	for j := range l.weights {
		s, end := l.spans[j], &l.spans[j+1].start
		events[end.epoch]++
		if s.start.epoch == end.epoch {
			exposure[end.epoch] += s.pairs / s.start.hazard
			continue
		}
		for p := s.start; p.time < end.time; {
			s, p = l.measure(p, min(l.epochs[p.epoch].end, end.time), j)
			exposure[s.start.epoch] += s.pairs / s.start.hazard
		}
	}
}
