package tree

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
)

// MaxJoinTips is the most tips that [NeighborJoining] takes. Their distances
// fill 10 GB.
const MaxJoinTips = 50_000

// maxDistance keeps sums of distances far from overflow.
const maxDistance = 1e100

// NeighborJoining builds an unrooted tree from distances (Saitou and Nei 1987;
// Studier and Keppler 1988). If they are the path lengths of some tree, it
// returns that tree. It calls distance once for each j < i, and the values must
// be finite and not negative.
//
// Node i of the result is the tip names[i]. A negative estimate of a length
// becomes 0, and its sister is shortened to keep their sum (Kuhner and
// Felsenstein 1994).
//
// For n tips it takes 4n² bytes. It joins the same pairs as the cubic textbook
// search, ties aside, but bounds spare it most of that search, so on typical
// data the time is close to quadratic. If ctx ends first there is no tree.
func NeighborJoining(ctx context.Context, names []string, distance func(i, j int) float64) (*Tree, error) {
	n := len(names)
	if n == 0 {
		return nil, errors.New("tree: no tips to join")
	}
	if n > MaxJoinTips {
		return nil, fmt.Errorf("tree: %d tips are more than the %d that neighbor joining takes", n, MaxJoinTips)
	}
	t := &Tree{Nodes: make([]Node, n, 2*n), Rooting: Unrooted}
	s := joiner{tree: t, slots: make([]slot, n), mean: make([]float64, n), fresh: make([]float64, n)}
	for i, name := range names {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		t.Nodes[i].Label = name
		s.active = append(s.active, i)
		s.slots[i] = slot{node: i, row: make([]float64, i), bound: math.Inf(-1)}
		for j := range i {
			d := distance(i, j)
			if valid := 0 <= d && d <= maxDistance; !valid {
				return nil, fmt.Errorf("tree: the distance between %q and %q is %v", names[j], name, d)
			}
			s.slots[i].row[j] = d
			s.slots[i].sum += d
			s.slots[j].sum += d
		}
	}
	for i := range n {
		s.mean[i] = s.slots[i].sum / float64(max(1, n-2))
	}
	for len(s.active) > 3 {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		s.join(s.closest())
	}
	s.finish()
	return t, nil
}

// joiner holds the subtrees that are still to be joined, each in a slot. With m
// of them, the next pair minimizes d(i,j) − u(i) − u(j), where u(i) is the sum
// of i's distances over m − 2.
type joiner struct {
	tree   *Tree
	slots  []slot
	mean   []float64 // u; -Inf in an empty slot, which no search then picks
	fresh  []float64 // distances to the newest subtree: its column is slow to read twice
	active []int     // the slots in use, ascending
}

type slot struct {
	node int
	row  []float64 // distances to the slots before this one
	sum  float64   // of distances to all other subtrees
	// bound is at most d(i,j) − u(j) for every j in row. A join moves each u
	// by little, so most bounds stay good enough to rule their row out.
	bound float64
}

func (s *joiner) cell(i, j int) *float64 { return &s.slots[max(i, j)].row[min(i, j)] }

// closest returns the slots a < b of the next pair.
func (s *joiner) closest() (a, b int) {
	rows := s.active[1:]
	b, best := rows[0], math.Inf(1)
	for _, i := range rows {
		if q := s.slots[i].bound - s.mean[i]; q < best {
			b, best = i, q
		}
	}
	a = s.searchRow(b)
	best = s.slots[b].bound - s.mean[b]
	// Without a margin, rounding would reopen every row that merely ties, as
	// the rows of identical sequences all do.
	margin := 1e-13 * math.Abs(best)
	for _, i := range rows {
		if s.slots[i].bound-s.mean[i] < best-margin {
			j := s.searchRow(i)
			if q := s.slots[i].bound - s.mean[i]; q < best {
				a, b, best = j, i, q
			}
		}
	}
	return a, b
}

// searchRow makes the bound of slot i exact and returns the slot that attains it.
func (s *joiner) searchRow(i int) int {
	row := s.slots[i].row
	mean := s.mean[:len(row)]
	partner, least := 0, math.Inf(1)
	for j, d := range row {
		if q := d - mean[j]; q < least {
			partner, least = j, q
		}
	}
	s.slots[i].bound = least
	return partner
}

// join replaces the subtrees in slots a < b by their parent, in slot a.
func (s *joiner) join(a, b int) {
	dab := *s.cell(a, b)
	span := max(0, dab)
	lengthA := min(max(0, (dab+s.mean[a]-s.mean[b])/2), span)
	parent := s.addParent([]int{a, b}, lengthA, span-lengthA)

	at, _ := slices.BinarySearch(s.active, b)
	s.active = slices.Delete(s.active, at, at+1)
	others := float64(len(s.active) - 2)
	sum, rise := 0.0, math.Inf(-1) // rise is the largest change of any u
	for _, k := range s.active {
		if k == a {
			continue
		}
		cell := s.cell(a, k)
		both := *cell + *s.cell(b, k)
		d := (both - dab) / 2
		*cell, s.fresh[k] = d, d
		sum += d
		s.slots[k].sum += d - both
		mean := s.slots[k].sum / others
		if change := mean - s.mean[k]; change > rise {
			rise = change
		}
		s.mean[k] = mean
	}
	s.slots[a].node, s.slots[a].sum, s.mean[a] = parent, sum, sum/others
	s.slots[b], s.mean[b] = slot{}, math.Inf(-1)

	for _, k := range s.active {
		slot := &s.slots[k]
		slot.bound -= rise
		if k > a {
			slot.bound = min(slot.bound, s.fresh[k]-s.mean[a])
		}
	}
	s.searchRow(a)
}

// finish hangs the last subtrees from the root.
func (s *joiner) finish() {
	switch last := s.active; len(last) {
	case 2:
		half := *s.cell(last[0], last[1]) / 2
		s.tree.Root = s.addParent(last, half, half)
	case 3:
		ab, ac, bc := *s.cell(last[0], last[1]), *s.cell(last[0], last[2]), *s.cell(last[1], last[2])
		s.tree.Root = s.addParent(last, max(0, (ab+ac-bc)/2), max(0, (ab+bc-ac)/2), max(0, (ac+bc-ab)/2))
	}
}

func (s *joiner) addParent(slots []int, lengths ...float64) int {
	children := make([]int, len(slots))
	for k, i := range slots {
		children[k] = s.slots[i].node
		child := &s.tree.Nodes[children[k]]
		child.Length, child.HasLength = lengths[k], true
	}
	s.tree.Nodes = append(s.tree.Nodes, Node{Children: children})
	return len(s.tree.Nodes) - 1
}
