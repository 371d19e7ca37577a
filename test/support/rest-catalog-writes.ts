/** The routes of the fake REST catalog that change it. Its tables' metadata files go in a folder. */
import { randomUUID } from 'node:crypto';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse, stringify } from 'lossless-json';
import { applyProposal } from '../../lib/tables/iceberg/writing/apply-proposal.js';
import type { Proposal } from '../../lib/tables/iceberg/writing/metadata-home.js';
import type { Answer, CatalogRequest } from './rest-catalog.js';

type Json = Record<string, unknown>;

interface Namespace {
  levels: string[];
  properties: Record<string, string>;
  /** By name, its current metadata file. */
  tables: Map<string, string>;
  views: Map<string, Json>;
}

const refusal = (status: number): Answer => ({ status, body: { error: { message: 'No', code: status } } });
const ok = (body: unknown): Answer => ({ status: 200, body });
const read = (file: string) => parse(readFileSync(file, 'utf8')) as Json;
const loaded = (file: string) => ok({ 'metadata-location': file, metadata: read(file) });

/** `steps` are those of a path after `namespaces`. Like many catalogs, it gives a name the same folder each time. */
export function writableRoutes(folder: string) {
  const namespaces = new Map<string, Namespace>();

  function table({ tables, views, levels }: Namespace, name: string, { method, body, target }: CatalogRequest): Answer {
    const file = tables.get(name);
    if (method === 'POST') {
      const proposal = parse(body, null, (it) => (it.length > 15 ? BigInt(it) : Number(it))) as Proposal;
      if (!file && !proposal.requirements.some(({ type }) => type === 'assert-create')) return refusal(404);
      const next = applyProposal(file && read(file), proposal, { now: Date.now(), baseLocation: file });
      if (!next || views.has(name)) return refusal(409);
      const written = join(
        (next.location as string).replace(/^file:/, ''),
        'metadata',
        `00000-${randomUUID()}.metadata.json`,
      );
      mkdirSync(join(written, '..'), { recursive: true });
      writeFileSync(written, stringify(next)!);
      tables.set(name, written);
      return loaded(written);
    }
    if (!file) return refusal(404);
    if (method === 'GET') return loaded(file);
    tables.delete(name);
    if (target.endsWith('purgeRequested=true')) rmSync(join(folder, ...levels, name), { recursive: true });
    return { status: 204 };
  }

  function view({ views, tables }: Namespace, name: string, isCreation: boolean, method: string, body: Json): Answer {
    const before = views.get(name);
    if (isCreation ? (before ?? tables.has(name)) : !before) return refusal(isCreation ? 409 : 404);
    if (method === 'DELETE') views.delete(name);
    if (method !== 'POST') return method === 'GET' ? ok({ metadata: before }) : { status: 204 };
    const given = Object.assign({}, body, ...((body.updates as Json[] | undefined) ?? [])) as Record<string, Json>;
    const version: Json = { ...given['view-version'], 'schema-id': given.schema!['schema-id'] };
    views.set(name, {
      'view-uuid': before?.['view-uuid'] ?? randomUUID(),
      'current-version-id': version['version-id'],
      versions: [...((before?.versions ?? []) as Json[]), version],
      schemas: [...((before?.schemas ?? []) as Json[]), given.schema],
    });
    return ok({ metadata: views.get(name) });
  }

  return ([joined, kind, name]: string[], request: CatalogRequest): Answer => {
    const { method } = request;
    const body = JSON.parse(request.body || '{}') as Json;
    if (joined === undefined) {
      if (method === 'GET') return ok({ namespaces: [...namespaces.values()].map(({ levels }) => levels) });
      const { namespace: levels, properties } = body as { namespace: string[]; properties: Namespace['properties'] };
      if (namespaces.has(levels.join('\x1f'))) return refusal(409);
      namespaces.set(levels.join('\x1f'), { levels, properties, tables: new Map(), views: new Map() });
      return ok(body);
    }
    const namespace = namespaces.get(joined);
    if (!namespace) return refusal(404);
    const { levels, properties, tables, views } = namespace;
    if (kind === undefined) {
      if (method === 'GET') return ok({ namespace: levels, properties });
      if (tables.size + views.size > 0) return refusal(409);
      namespaces.delete(joined);
      return { status: 204 };
    }
    if (kind === 'properties') {
      for (const key of body.removals as string[]) Reflect.deleteProperty(properties, key);
      return ok(Object.assign(properties, body.updates));
    }
    if (name === undefined && method === 'GET') {
      const names = [...(kind === 'views' ? views : tables).keys()];
      return ok({ identifiers: names.map((each) => ({ namespace: levels, name: each })) });
    }
    const named = name ?? (body.name as string);
    if (kind === 'views') return view(namespace, named, name === undefined, method, body);
    if (name !== undefined) return table(namespace, name, request);
    if (tables.has(named) || views.has(named)) return refusal(409);
    if (kind === 'tables')
      return ok({ metadata: { 'table-uuid': randomUUID(), location: join(folder, ...levels, named) } });
    tables.set(named, body['metadata-location'] as string);
    return loaded(tables.get(named)!);
  };
}
