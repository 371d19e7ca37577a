import { createRequire } from 'node:module';
import { z } from 'zod';
import { pageSchema } from '../../../lib/protocol/job.js';
import { type Body, type Operation, OPERATIONS, REPLIES, REQUESTS } from './openapi-operations.js';

interface Override {
  readonly zodSchema: z.core.$ZodTypes;
  readonly jsonSchema: z.core.JSONSchema.BaseSchema;
}

const SCHEMAS = '#/components/schemas/';

const ROWS = {
  type: 'array',
  items: { type: 'array', items: {} },
  description:
    'A list of values for each row. 64-bit integers, decimals and times are strings, so that none is rounded.',
};

/** The API in OpenAPI 3.1, whose schemas are JSON Schema. */
export function openApiDocument(): object {
  const { version } = createRequire(import.meta.url)('nunatak/package.json') as { version: string };
  const paths: Record<string, Record<string, object>> = {};
  for (const operation of OPERATIONS) {
    const [method, path] = operation.route;
    (paths[path.replace(/:(\w+)/g, '{$1}')] ??= {})[method] = describe(operation);
  }
  return {
    openapi: '3.1.0',
    info: { title: 'Nunatak', version, license: { name: 'Apache-2.0', identifier: 'Apache-2.0' } },
    servers: [{ url: '/' }],
    // A server asks for no token until one is created.
    security: [{ token: [] }, {}],
    paths,
    components: {
      securitySchemes: { token: { type: 'http', scheme: 'bearer' } },
      schemas: { ...componentsOf(REQUESTS, 'input'), ...componentsOf(REPLIES, 'output') },
      responses: {
        Failure: {
          description: 'The request failed. The status follows from the code.',
          headers: {
            'Retry-After': { description: 'With 429, for a full queue: seconds to wait.', schema: { type: 'integer' } },
          },
          content: contentOf(['ErrorReply']),
        },
      },
    },
  };
}

function describe({ id, tag, summary, description, parameters = {}, body, reply, isOpen }: Operation): object {
  return {
    operationId: id,
    tags: [tag],
    summary,
    description,
    security: isOpen ? [] : undefined,
    parameters: Object.entries(parameters).flatMap(([place, schema]) => parametersOf(place, schema)),
    requestBody: body && { required: true, content: contentOf([body]) },
    responses: {
      200: { description: 'Success', content: contentOf(reply) },
      default: { $ref: '#/components/responses/Failure' },
    },
  };
}

function parametersOf(place: string, object: z.ZodObject): object[] {
  const { properties = {}, required = [] } = z.toJSONSchema(object, { io: 'input', override: forOtherTools });
  return Object.entries(properties).map(([name, property]) => {
    const { description, ...schema } = property as z.core.JSONSchema.BaseSchema;
    return { name, in: place, required: required.includes(name), description, schema };
  });
}

function contentOf(bodies: readonly Body[]): object {
  return Object.fromEntries(
    bodies.map((body) =>
      body.includes('/') ? [body, {}] : ['application/json', { schema: { $ref: SCHEMAS + body } }],
    ),
  );
}

/** One that holds another refers to it by name. */
function componentsOf(named: Readonly<Record<string, z.ZodType>>, io: 'input' | 'output'): object {
  const registry = z.registry<{ id: string }>();
  for (const [id, schema] of Object.entries(named)) registry.add(schema, { id });
  const { schemas } = z.toJSONSchema(registry, {
    io,
    uri: (id) => SCHEMAS + id,
    unrepresentable: 'any',
    override({ zodSchema, jsonSchema }) {
      // Rows are too many to check one by one, so their schema says nothing of them.
      if (zodSchema === pageSchema.shape.rows) Object.assign(jsonSchema, ROWS);
      // Later versions add fields to replies, which a client must not refuse.
      if (io === 'output' && jsonSchema.additionalProperties === false) delete jsonSchema.additionalProperties;
      forOtherTools({ zodSchema, jsonSchema });
    },
  });
  return Object.fromEntries(
    Object.entries(schemas).map(([id, schema]) => [id, { ...schema, $schema: undefined, $id: undefined }]),
  );
}

function forOtherTools({ zodSchema, jsonSchema }: Override): void {
  // A generated client would leave such a field out of its requests.
  delete jsonSchema.readOnly;
  // A pattern cannot carry flags, and without them it would refuse good values.
  const checks = (zodSchema._zod.def.checks ?? []).map(({ _zod }) => _zod.def);
  if (checks.some((check) => 'pattern' in check && (check.pattern as RegExp | undefined)?.flags))
    delete jsonSchema.pattern;
}
