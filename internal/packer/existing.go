package packer

import (
	"maps"
	"math"
	"math/bits"
	"slices"
)

// mayTake reports whether the Node suits the class, whatever else is on it.
func (m *model) mayTake(c *class, n *node) bool {
	return !n.view.Closed && m.admits(c.placement, n) && c.conflictingDaemon(&n.host) == nil
}

// hasRoom checks the Node's free resources, its host ports, and the rules about its other pods. Placing
// more pods never turns a no into a yes, except for an affinity.
func (m *model) hasRoom(c *class, n *node) bool {
	if n.gone || m.skipStarting && n.view.Starting || m.skipOutdated && n.view.Outdated || !c.requests.within(n.free) {
		return false
	}
	if ports := c.placement.ports; len(ports) > 0 {
		if !n.boundKnown {
			for pod := range n.boundPods() {
				n.bound = append(n.bound, pod.HostPorts()...)
			}
			n.boundKnown = true
		}
		if portsConflict(ports, n.bound) || portsConflict(ports, n.ports) {
			return false
		}
	}
	return c.neighboursAllow(n)
}

// maxScoredNodes is how many Nodes with room are compared for a pod with preferences. In a large cluster
// the scheduler, too, scores only some.
const maxScoredNodes = 100

// firstFit returns the first Node that takes a pod of the class with the lowest penalty, or nil. Cursor starts at
// zero for each run of the class's pods, and moves past the blocks of 64 Nodes that have no room left for them.
func (m *model) firstFit(c *class, cursor *int) *node {
	var best *node
	lowest, scored := math.Inf(1), 0
	cpu, memory, stride := c.requests[dimCPU], c.requests[dimMemory], len(c.requests)
	full := true
	for w := *cursor; w<<6 < len(m.nodes); w++ {
		if w == len(c.nodesWithRoom) {
			c.nodesWithRoom = append(c.nodesWithRoom, m.nodesWithRoomIn(w, c.requests))
		}
		for word := c.nodesWithRoom[w]; word != 0; word &= word - 1 {
			i := w<<6 + bits.TrailingZeros64(word)
			// This check rejects most Nodes, and reads only a flat table that stays in the processor's cache.
			if m.free[i*stride+dimCPU] < cpu || m.free[i*stride+dimMemory] < memory {
				continue
			}
			switch n := m.nodes[i]; {
			case !c.domainAllows(n):
				full = false
			case !m.mayTake(c, n):
				c.nodesWithRoom[w] &^= word & -word
			case !m.hasRoom(c, n):
			case c.relaxation == indifferent:
				return n
			default:
				full = false
				if penalty := c.penaltyOn(n); penalty < lowest {
					best, lowest = n, penalty
				}
				if scored++; lowest == 0 || scored >= maxScoredNodes {
					return best
				}
			}
		}
		if full {
			*cursor = w + 1
		}
	}
	return best
}

// nodesWithRoomIn returns which Nodes of the w-th block of 64 had the room before any change.
func (m *model) nodesWithRoomIn(w int, requests vector) (word uint64) {
	cpu, memory, stride := requests[dimCPU], requests[dimMemory], len(requests)
	for bit, at := 0, w<<6*stride; bit < 64 && at < len(m.base); bit, at = bit+1, at+stride {
		if m.base[at+dimCPU] >= cpu && m.base[at+dimMemory] >= memory && requests.within(m.base[at:]) {
			word |= 1 << bit
		}
	}
	return word
}

// put places one pod of the class on the Node.
func (m *model) put(c *class, n *node) {
	// A reservation can overbook the Node. What it takes is capped, so that sums cannot overflow.
	taken := c.requests
	if !taken.within(n.free) {
		taken = slices.Clone(taken)
		for d := range taken {
			taken[d] = min(taken[d], n.free[d])
		}
	}
	m.change(func(sign int) {
		n.free.add(taken, -sign)
		n.received += sign
		if sign > 0 {
			n.ports = append(n.ports, c.placement.ports...)
		} else {
			n.ports = n.ports[:len(n.ports)-len(c.placement.ports)]
		}
		for _, ctr := range c.countedBy {
			ctr.addOn(n, int32(sign))
		}
	})
}

// remove takes a Node and its pods out of the model. Its domain still counts for a spread, as it
// does for the scheduler until the drain has ended.
func (m *model) remove(n *node) {
	m.change(func(sign int) {
		n.gone = sign > 0
		m.countNodeInZone(n, -sign)
		for _, ctr := range n.countedBy {
			ctr.addOn(n, int32(-sign))
		}
	})
}

// placeReserved places the pods that have a reservation or a preferred Node, and returns the rest.
func (m *model) placeReserved(groups []group) (placed []Placement, rest []group) {
	holders, left := map[string][]*node{}, map[*node]map[string]int{}
	// Starting Nodes come first: the reservations of a ready one may have been taken up already.
	for _, n := range slices.Backward(m.nodes) {
		if len(n.view.Reserved) > 0 {
			left[n] = maps.Clone(n.view.Reserved)
		}
		for name := range n.view.Reserved {
			holders[name] = append(holders[name], n)
		}
	}
	useReservation := func(c *class, p *Pod, group string, n *node) bool {
		until := n.view.ReservedUntil
		if left[n][group] <= 0 || !until.IsZero() && p.Object.CreationTimestamp.After(until) || !m.mayTake(c, n) || c.isTiedElsewhere(n) {
			return false
		}
		left[n][group]--
		return true
	}
	onPreferred := func(c *class, p *Pod) (n *node, isReserved bool) {
		switch n = m.byName[p.Prefer]; {
		case n == nil:
		case left[n] != nil && useReservation(c, p, p.Group(), n):
			return n, true
		case m.mayTake(c, n) && m.hasRoom(c, n) && c.domainAllows(n):
			return n, false
		}
		return nil, false
	}
	onAnyHolder := func(c *class, p *Pod) (n *node, isReserved bool) {
		if len(holders) == 0 {
			return nil, false
		}
		name := p.Group()
		for len(holders[name]) > 0 && left[holders[name][0]][name] <= 0 {
			holders[name] = holders[name][1:]
		}
		for _, n := range holders[name] {
			if useReservation(c, p, name, n) {
				return n, true
			}
		}
		return nil, false
	}
	for _, g := range groups {
		m.sortForSpread(g)
	}
	// The pods that prefer a Node go first, so that no other pod of their group takes their reservation.
	for _, choose := range []func(*class, *Pod) (*node, bool){onPreferred, onAnyHolder} {
		for i, g := range groups {
			groups[i].pods = slices.DeleteFunc(g.pods, func(p *Pod) bool {
				n, isReserved := choose(g.class, p)
				if n != nil {
					m.put(g.class, n)
					placed = append(placed, Placement{p, n.view.Name, isReserved})
				}
				return n != nil
			})
		}
	}
	return placed, slices.DeleteFunc(groups, func(g group) bool { return len(g.pods) == 0 })
}

// placeOnExisting places what it can without a new Node, and returns the rest.
func (m *model) placeOnExisting(groups []group) (placed []Placement, rest []group) {
	for _, g := range groups {
		cursor := 0
		for len(g.pods) > 0 {
			n := m.firstFit(g.class, &cursor)
			if n == nil {
				rest = append(rest, g)
				break
			}
			m.put(g.class, n)
			placed, g.pods = append(placed, Placement{Pod: g.pods[0], Node: n.view.Name}), g.pods[1:]
		}
	}
	return placed, rest
}
