# The full image has git, which npm needs for a dependency from a git URL.
FROM node:24 AS dependencies
WORKDIR /app
COPY . .
RUN npm ci --omit=dev && rm -rf vendor

# Node runs the TypeScript as it is, so there is nothing to compile.
FROM node:24-slim
WORKDIR /app
COPY --from=dependencies /app .
ENV NODE_ENV=production
USER 65532:65532
CMD ["node", "operator.ts"]
