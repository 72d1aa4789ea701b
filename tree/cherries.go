package tree

// Cherry is a pair of tips.
type Cherry struct {
	A, B     int     // nodes, with A to the left of B
	Distance float64 // along the path between them
}

// Cherries pairs off the n tips into ⌊n/2⌋ pairs whose paths share no branch, so
// that under a reversible model each pair is evidence about a different part of
// the tree. It is the rule of CherryML (Prillo et al. 2023): from the tips
// upward, each node pairs in order the tips that its children hand up, and hands
// up the odd one.
//
// Every branch needs a length of 0 or more.
func (t *Tree) Cherries() ([]Cherry, error) {
	if err := t.validateWithLengths(); err != nil {
		return nil, err
	}
	type unpaired struct {
		tip      int // -1 for none
		distance float64
	}
	odd := make([]unpaired, len(t.Nodes))
	cherries := make([]Cherry, 0, t.NumTips()/2)
	for _, v := range t.Postorder() {
		held := unpaired{tip: -1}
		if t.Nodes[v].IsTip() {
			held.tip = v
		}
		for _, c := range t.Nodes[v].Children {
			next := unpaired{odd[c].tip, odd[c].distance + t.Nodes[c].Length}
			switch {
			case next.tip < 0:
			case held.tip < 0:
				held = next
			default:
				cherries = append(cherries, Cherry{held.tip, next.tip, held.distance + next.distance})
				held.tip = -1
			}
		}
		odd[v] = held
	}
	return cherries, nil
}
