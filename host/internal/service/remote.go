package service

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast/holdfast/host/api"
)

// AgentsWithRemotes is [Service.Agents], with the remote agents that have no description described by their remotes.
func (s *Service) AgentsWithRemotes(ctx context.Context, by api.Caller) (api.AgentList, error) {
	list, err := s.Agents(ctx, by)
	if err != nil {
		return list, err
	}
	var group errgroup.Group
	group.SetLimit(8)
	for i := range list.Agents {
		if agent := &list.Agents[i]; agent.Remote {
			group.Go(func() error { return s.roster.DescribeRemote(ctx, by, agent) })
		}
	}
	return list, group.Wait()
}
