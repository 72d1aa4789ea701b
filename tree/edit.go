package tree

import (
	"errors"
	"slices"
	"strconv"
	"strings"
)

// Prune returns the tree of the tips whose names keep accepts. A node left with
// one child is removed and the two branches around it are joined; at the root,
// the child becomes the root and its branch is dropped. Distances between the
// remaining tips do not change.
func (t *Tree) Prune(keep func(name string) bool) (*Tree, error) {
	if err := t.Validate(); err != nil {
		return nil, err
	}
	w := t.Clone()
	if w.Rooting == Unstated && !t.IsRooted() {
		w.Rooting = Unrooted // the root may be left with two children
	}
	const removed = -1
	heir := make([]int, len(w.Nodes)) // what stands in for each node
	for _, v := range t.Postorder() {
		node := &w.Nodes[v]
		heir[v] = v
		if node.IsTip() {
			if !keep(node.Label) {
				heir[v] = removed
			}
			continue
		}
		children := node.Children[:0]
		for _, c := range node.Children {
			if heir[c] != removed {
				children = append(children, heir[c])
			}
		}
		switch node.Children = children; len(children) {
		case 0:
			heir[v] = removed
		case 1:
			heir[v] = children[0]
			w.Nodes[heir[v]].extend(node.detach())
		}
	}
	if w.Root = heir[t.Root]; w.Root == removed {
		return nil, errors.New("tree: no tip is left after pruning")
	}
	if w.Root != t.Root {
		w.Nodes[w.Root].detach()
	}
	return w.compact(), nil
}

// compact drops the nodes that the root does not reach and numbers the rest in
// preorder. It reuses the memory of t's nodes, so t is spent.
func (t *Tree) compact() *Tree {
	order := t.Preorder()
	index := make([]int, len(t.Nodes))
	for i, v := range order {
		index[v] = i
	}
	nodes := make([]Node, len(order))
	for i, v := range order {
		nodes[i] = t.Nodes[v]
		for k, c := range nodes[i].Children {
			nodes[i].Children[k] = index[c]
		}
	}
	return &Tree{Name: t.Name, Nodes: nodes, Rooting: t.Rooting}
}

// branch is the part of a Node that describes the branch above it, and so must
// pass to another node when that branch is turned around.
type branch struct {
	length      float64
	hasLength   bool
	support     string
	annotations []Annotation
}

// supportKey keeps a support value that lands on a node with a name.
const supportKey = "support"

func describesBranch(a Annotation) bool {
	switch a.Key {
	case supportKey, "posterior", "prob", "bootstrap", "B":
		return true
	}
	return a.Key == markKey && strings.HasPrefix(a.Value, "#")
}

// isSupport recognizes inner labels such as 95, 0.98 and 95.5/100.
func isSupport(label string) bool {
	for part := range strings.SplitSeq(label, "/") {
		if _, err := strconv.ParseFloat(part, 64); err != nil || !strings.ContainsAny(part, "0123456789") {
			return false
		}
	}
	return true
}

func (n *Node) hasSupport() bool { return !n.IsTip() && n.Label != "" && isSupport(n.Label) }

// detach takes the branch above n away from it.
func (n *Node) detach() branch {
	b := branch{length: n.Length, hasLength: n.HasLength}
	n.Length, n.HasLength = 0, false
	if n.hasSupport() {
		b.support, n.Label = n.Label, ""
	}
	n.Annotations = slices.DeleteFunc(n.Annotations, func(a Annotation) bool {
		if !describesBranch(a) {
			return false
		}
		b.annotations = append(b.annotations, a)
		return true
	})
	return b
}

// attach puts b above n. What n already says about its branch is kept.
func (n *Node) attach(b branch) {
	n.Length, n.HasLength = b.length, b.hasLength
	for _, a := range b.annotations {
		n.annotateOnce(a)
	}
	switch {
	case b.support == "" || n.IsTip() || n.hasSupport():
	case n.Label == "":
		n.Label = b.support
	default:
		n.annotateOnce(Annotation{supportKey, b.support})
	}
}

// extend joins b to the branch above n. The sum of a length and a missing one is
// missing.
func (n *Node) extend(b branch) {
	if b.hasLength = b.hasLength && n.HasLength; b.hasLength {
		b.length += n.Length
	} else {
		b.length = 0
	}
	n.attach(b)
}

func (n *Node) annotateOnce(a Annotation) {
	if _, ok := n.Annotation(a.Key); !ok {
		n.Annotations = append(n.Annotations, a)
	}
}
